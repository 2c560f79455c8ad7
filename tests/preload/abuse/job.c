/* A job that misbehaves in the way that its argument names. It transposes matrices of ever new
 * shapes through the stand-in PyTorch, and aborts if a result is wrong, whoever computed it. */
#include "hooks/aten/types.h"
#include "tests/standin/standin.h"

#include <assert.h>
#include <driver_types.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

const CUkernel *torch_add_kernel(const char *name, int parameter_count, const size_t *bytes);
cudaError_t torch_launch(const char *entry_point, const CUkernel *stub, const dim3 geometry[2],
                         void **arguments, CUstream stream, unsigned attributes);

enum {
    THREADS = 4,
    FORKS = 1000,
    LEAST_SIDE = 32,
    SIDES = 48,
    MOST_ELEMENTS = (LEAST_SIDE + SIDES) * (LEAST_SIDE + SIDES),
    CHILD_SECONDS = 60
};

typedef struct {
    AtenSizes sizes;
    uint32_t stride[ATEN_MAX_DIMS][2];
    char *data[2];
    char functor[16];
} Closure;

static const CUkernel *copy_kernel;
static atomic_bool stop;
static atomic_uint launches;

static void run_vendor_copy(__attribute__((unused)) const char *name, void **arguments) {
    const Closure *closure = arguments[1];
    for (uint32_t i = 0; i < *(uint32_t *)arguments[0]; i++) {
        size_t offset[2] = {0};
        for (uint32_t rest = i, dim = 0; dim < (uint32_t)closure->sizes.dims; dim++) {
            size_t index = rest % closure->sizes.size[dim].divisor;
            rest /= closure->sizes.size[dim].divisor;
            offset[0] += index * closure->stride[dim][0];
            offset[1] += index * closure->stride[dim][1];
        }
        memcpy(closure->data[0] + offset[0], closure->data[1] + offset[1], sizeof(float));
    }
}

static void transpose(CUstream stream) {
    unsigned serial = launches++;
    uint32_t rows = LEAST_SIDE + serial % SIDES, columns = LEAST_SIDE + serial / SIDES % SIDES;
    uint32_t count = rows * columns;
    uint32_t source[MOST_ELEMENTS], result[MOST_ELEMENTS] = {0};
    for (uint32_t i = 0; i < count; i++)
        source[i] = i + 1;
    Closure closure = {{2, {divider_make(rows), divider_make(columns)}},
                       {{4, 4 * columns}, {4 * rows, 4}},
                       {(char *)result, (char *)source}};
    dim3 geometry[] = {{(count + 255) / 256, 1, 1}, {128, 1, 1}};
    cudaError_t status = torch_launch("__cudaLaunchKernel", copy_kernel, geometry,
                                      (void *[]){&count, &closure}, stream, 0);
    assert(status == cudaSuccess && cuStreamSynchronize(stream) == CUDA_SUCCESS);
    for (uint32_t i = 0; i < count; i++)
        assert(result[i] == i % rows * columns + i / rows + 1);
}

static void *launch_until_stopped(void *stream) {
    while (!stop)
        transpose(stream);
    return NULL;
}

/* Contexts and streams come and go, on two kinds of GPU, and stream handles are used again. */
static void *change_contexts(__attribute__((unused)) void *stream) {
    for (uintptr_t turn = 0; turn < 6; turn++) {
        standin_new_context(turn % 2 ? "NVIDIA H200" : "NVIDIA H100", 90);
        for (uintptr_t i = 0; i < 4; i++)
            transpose((CUstream)(0x100 + i % 2));
    }
    return NULL;
}

static void start_threads(pthread_t *threads, int count, void *(*work)(void *)) {
    for (int i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, work, (void *)(uintptr_t)(0x200 + i)))
            abort();
}

static void join_threads(const pthread_t *threads, int count) {
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void wait_for_launches(unsigned count) {
    for (unsigned goal = launches + count; launches < goal;)
        usleep(1000);
}

static void fork_while_launching(void) {
    pthread_t thread;
    start_threads(&thread, 1, launch_until_stopped);
    wait_for_launches(1);
    for (int i = 0, status; i < FORKS; i++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(CHILD_SECONDS);
            transpose(NULL);
            exit(0);
        }
        if (waitpid(child, &status, 0) != child || status != 0)
            abort();
    }
    stop = true;
    join_threads(&thread, 1);
}

static void exit_while_launching(void) {
    pthread_t threads[THREADS];
    start_threads(threads, THREADS, launch_until_stopped);
    for (int i = 0; i < THREADS; i++)
        pthread_detach(threads[i]);
    wait_for_launches(4 * THREADS);
}

/* Lasts long enough for the record thread to read the counters of threads that come and go. */
static void churn(void) {
    pthread_t steady[2], passing[THREADS];
    start_threads(steady, 2, launch_until_stopped);
    for (time_t end = time(NULL) + 3; time(NULL) < end;) {
        start_threads(passing, THREADS, change_contexts);
        join_threads(passing, THREADS);
    }
    stop = true;
    join_threads(steady, 2);
}

int main(int argc, char **argv) {
    assert(argc == 3);
    copy_kernel = torch_add_kernel(argv[2], 2, (size_t[]){sizeof(int), sizeof(Closure)});
    standin_set_vendor_kernels(run_vendor_copy);
    if (!strcmp(argv[1], "fork"))
        fork_while_launching();
    else if (!strcmp(argv[1], "exit"))
        exit_while_launching();
    else
        churn();
    printf("%u\n", launches);
    return 0;
}
