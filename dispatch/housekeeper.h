/* Shunt's one thread. It reads the control file, collects verdicts and writes records, so that the
 * job's threads never touch a file. It has every signal blocked, and calls no vendor. */
#pragma once

#include <stdbool.h>

/* Returns once the control file has been read; false if there can be no thread. Neither function
 * waits long for a file system that hangs. */
bool housekeeper_start(void);

/* Returns once the last record is written. */
void housekeeper_finish(void);
