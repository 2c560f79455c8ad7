/* Checks a chain against the launches that it stands for, on every element of every output. Those
 * launches can overwrite the chain's inputs with results that it would not store. So the chain goes
 * first, and the job keeps the vendor's result, which has the same bits. */
#pragma once

#include "dispatch/dispatch.h"

/* Implements Backend.check. The call is a CudaCall, whose VendorCall makes all the launches. */
Checked cuda_shadow_check_chain(const Substitute *substitute);
