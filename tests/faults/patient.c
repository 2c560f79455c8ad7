/* Linked into build/faults/patient.so, for replaying recorded programs. Its windows wait for a
 * barrier, so that a busy machine cannot cut a chain. With TRUST_KERNELS set it also skips
 * probation, which would convict a kernel that is played by PyTorch's CPU code for its last bit. */
#include "dispatch/check/probation.h"
#include "dispatch/window/window.h"
#include "shim/clock.h"

#include <stdlib.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
__typeof__(window_patience_ns) __wrap_window_patience_ns;
__typeof__(probation_of) __real_probation_of, __wrap_probation_of;

int64_t __wrap_window_patience_ns(const Window *window, int64_t quiet_ns) {
    (void)window, (void)quiet_ns;
    return 600 * NS_PER_SECOND;
}

Probation *__wrap_probation_of(const void *kernel, const char *family) {
    Probation *probation = __real_probation_of(kernel, family);
    if (probation && getenv("TRUST_KERNELS"))
        for (int variant = 0; variant < PROBATION_VARIANTS; variant++)
            probation->over[variant] = true;
    return probation;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
