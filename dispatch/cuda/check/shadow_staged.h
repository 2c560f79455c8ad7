#pragma once

#include "dispatch/dispatch.h"

/* Checks a chain or an index op as a trial does: the substitute runs on the stage, or only into a
 * digest, and the job keeps the vendor's result. The substitute's call is a CudaCall. */
Checked cuda_shadow_check_on_stage(const Substitute *substitute);
