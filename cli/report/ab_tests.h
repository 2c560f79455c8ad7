/* The results that `shunt ab` has left in records. */
#pragma once

#include "shim/json.h"

/* Adds a row for the record's test, unless another of its processes has already done so. */
void ab_tests_add(json_object *rows, const json_object *record, const char *job);
