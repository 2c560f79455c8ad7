/* The kill switch: the file that SHUNT_CONTROL names. */
#pragma once

/* Reads the file, on the housekeeper's thread. A change takes effect at the end of the step, or
 * here if no step is going to end. */
void control_poll(void);
