/* The rules and the kernels share these counts. */
#pragma once

enum {
    WARP_THREADS = 32,
    /* Where rows are not aligned, a thread takes this many columns that lie apart. */
    SPREAD_COLUMNS = 4
};
