/* The process's record in SHUNT_DIR. */
#pragma once

void record_write(void);
