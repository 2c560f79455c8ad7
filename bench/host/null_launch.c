/* Preloaded after Shunt, this ends a forwarded launch at once. The real one takes microseconds and
 * a lock, which would drown Shunt's nanoseconds. */
int null_launch(void) {
    return 0;
}
int cudaLaunchKernel(void) __attribute__((alias("null_launch")));
