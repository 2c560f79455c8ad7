#pragma once

/* Returns the number of cores' time that the process's cgroups allow it, or infinity. `root` stands
 * before every path, and is "" outside tests. */
double cpu_quota(const char *root);
