/* Tells whether the GPU has work waiting for it. If it has not, the job's thread sets the pace:
 * time that Shunt takes from that thread is lost, and time that it saves on the GPU gains nothing.
 */
#pragma once

#include "dispatch/cuda/driver.h"

/* Call this before each launch. It asks the stream now and then, and goes by the recent answers. */
bool backlog_exists(CUstream stream);

/* Gives the opposite of this thread's last answer, and takes no sample. */
bool backlog_is_missing(void);
