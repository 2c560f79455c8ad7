/* Launches in a tight loop. It is built as a libtorch_cuda.so, so that its launches are decoded. */
#include <stddef.h>
#include <time.h>

typedef struct {
    unsigned x, y, z;
} Dim;

typedef int LaunchKernel(const void *, Dim, Dim, void **, size_t, void *);
LaunchKernel cudaLaunchKernel;

static double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* Nanoseconds a launch: through `direct`, or if that is NULL through whatever the loader bound. */
double launch_loop(LaunchKernel *direct, const void *kernel, unsigned blocks, void **arguments,
                   int count) {
    LaunchKernel *launch = direct ? direct : cudaLaunchKernel;
    double start = now_ns();
    for (int i = 0; i < count; i++)
        if (launch(kernel, (Dim){blocks, 1, 1}, (Dim){128, 1, 1}, arguments, 0, NULL))
            return -1;
    return (now_ns() - start) / count;
}
