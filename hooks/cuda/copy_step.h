/* A queued copy within the device is a step too. Its meaning is public, so it needs no probation.
 */
#pragma once

#include "dispatch/window/window.h"

/* Holds or makes the copy, which is a DriverCall of (target, source, bytes, stream). */
CUresult copy_issue(const void *copy, Window *window);
