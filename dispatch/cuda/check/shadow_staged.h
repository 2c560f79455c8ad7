#pragma once

#include "dispatch/dispatch.h"

/* Checks a chain or an index op as a trial does: the substitute runs on the stage, or only into a
 * digest, and the job keeps the vendor's result. The substitute goes first, because a chain's
 * launches can overwrite its inputs. Its call is a CudaCall, whose VendorCall makes all of them. */
Checked cuda_shadow_check_on_stage(const Substitute *substitute);
