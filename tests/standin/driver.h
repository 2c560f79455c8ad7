// What the files of the stand-in driver share.
#pragma once

#include "tests/standin/standin.h"

// Every driver function that Shunt uses asks this first.
bool injected_failure();

// For calls that a capture in global mode forbids, unless the thread is in relaxed mode.
void note_unsafe_under_capture();

unsigned long long current_context_id();
