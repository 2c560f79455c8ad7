#pragma once

#include "rules/device/product_limits.h"
#include "rules/plan/plan.h"

/* Completes a plan that has its sizes and matrices. Unless it `suits_threads`, its type has 16
 * bits. */
void small_choose_kernel(const ProductLimits *limits, DType type, bool suits_threads,
                         ProductPlan *plan);
