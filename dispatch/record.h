/* The process's record and metrics in SHUNT_DIR. */
#pragma once

#include <stdbool.h>

/* For the housekeeper's thread. A failure is warned about once, and the next call tries again. */
void record_write(bool finished);
