/* A library that links the driver, as an extension does. Its one kernel writes a number and its
 * thread into a log, and waits while the gate is shut, as a launch does when the GPU is far behind.
 */
#include "tests/standin/standin.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    LOG_LENGTH = 1 << 16
};

atomic_int log_count, launches_returned;
int log_numbers[LOG_LENGTH];
pthread_t log_threads[LOG_LENGTH];
atomic_bool gate_is_shut, is_at_gate;

/* A negative number is not logged. It waits at the gate, if it is the launcher that issues it. */
static void run_kernel(const char *name, void **arguments) {
    (void)name;
    int number = *(int *)arguments[0];
    char thread[16];
    prctl(PR_GET_NAME, thread);
    while (number < 0 && gate_is_shut && !strcmp(thread, "shunt-launcher")) {
        is_at_gate = true;
        usleep(1000);
    }
    if (number < 0)
        return;
    int place = log_count++;
    log_numbers[place] = number;
    log_threads[place] = pthread_self();
}

static CUkernel kernel;

__attribute__((constructor)) static void start(void) {
    kernel = standin_add_kernel("logged", 1, (size_t[]){sizeof(int)});
    standin_set_vendor_kernels(run_kernel);
}

CUresult launch(int number, CUstream stream, int times) {
    CUresult result = CUDA_SUCCESS;
    for (; times && !result; times--, launches_returned++)
        result = cuLaunchKernel((CUfunction)kernel, 1, 1, 1, 1, 1, 1, 0, stream,
                                (void *[]){&number}, NULL);
    return result;
}

CUresult synchronize(CUstream stream) {
    return cuStreamSynchronize(stream);
}

/* This is no tail call, so that the loader sees who asks. */
void *look_up(void *scope, const char *name) {
    void *volatile function = dlsym(scope, name);
    return function;
}
