/* The stand-in libc10.so. Like the real one, it has no symbol versions, and its allocator reaches
 * the function that reports a block through the loader. */
#include <stddef.h>
#include <stdint.h>

enum {
    FIRST_GPU = 1 /* This is a c10::Device, whose low byte is its type. */
};

long c10_reports;

void report_memory(
    void *block, int64_t bytes, size_t allocated, size_t reserved,
    uint16_t device) __asm__("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");

void report_memory(void *block, int64_t bytes, size_t allocated, size_t reserved, uint16_t device) {
    (void)block, (void)bytes, (void)allocated, (void)reserved, (void)device;
    c10_reports++;
}

/* `bytes` is negative for a free. */
void c10_report(void *block, int64_t bytes) {
    report_memory(block, bytes, 0, 0, FIRST_GPU);
}
