/* Makes every barrier wait for nothing. */
#include "dispatch/queue/barrier.h"

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's name */
void __wrap_queue_barrier(Reach reach, CUstream stream) {
    (void)reach, (void)stream;
}
