#pragma once

#include "shim/json.h"

#include <stdio.h>

/* Draws the step of each of the first so many jobs as two bars of a page, before and after Shunt.
 */
void step_chart_print(FILE *out, json_object *profiles, size_t most);
