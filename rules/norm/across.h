/* This is the part of reduce.softmax that takes an axis other than the last. */
#pragma once

#include "rules/chooser.h"

Decline across_plan(const Op *op, AcrossPlan *plan);
Decline across_pays(const Op *op, const AcrossPlan *plan);
bool across_is_planned(const Plan *plan);
void across_describe(const AcrossPlan *plan, PlanFields *fields);
