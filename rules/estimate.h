/* How much device time a plan saves, from the op's size alone. Reports rank by it and call it an
 * estimate; no decision depends on it. */
#pragma once

#include "rules/rules.h"

uint64_t estimate_gain_ns(const Op *op, RuleId rule);
