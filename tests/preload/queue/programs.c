/* Runs seeded random programs over the stand-in driver, and prints a checksum of all that each one
 * saw. The stand-in does a call's work when the call reaches it, and no two steps here commute, so
 * any call out of order changes the checksum.
 *
 * A team of threads takes turns at one program, with no event between the turns, as forward and
 * backward passes do. Several teams run at once, some in the same context. */
#include "tests/standin/standin.h"

#include <dlfcn.h>
#include <driver_types.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    TEAMS = 3,
    MEMBERS = 2,
    STEPS = 400,
    BUFFERS = 3,
    WORDS = 16,
    STREAMS = 10,
    CONTEXTS = 2,
    LARGE_WORDS = 500
};

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the vendor's name */
cudaError_t __cudaLaunchKernel(CUkernel, dim3, dim3, void **, size_t, CUstream);
CUresult cuLaunchKernelEx_ptsz(const CUlaunchConfig *, CUfunction, void **, void **);

typedef struct {
    uint64_t random, checksum;
    uint64_t *buffer[BUFFERS];
    CUkernel small, large, clustered, replaced;
    bool replaced_is_large, may_fork;
    CUcontext contexts[CONTEXTS], context;
    CUstream first_stream, stream;
    CUevent event;
    int steps_left, turn;
    pthread_mutex_t lock;
    pthread_cond_t turn_changed;
} Program;

typedef struct {
    uint64_t word[LARGE_WORDS];
} Large;

static __typeof__(cuLaunchKernel) *launchers[3];
static __typeof__(cuMemcpyDtoH) *readers[3];

/* Every kernel takes (target, source, a number or a Large). */
static void run_kernel(const char *name, void **arguments) {
    uint64_t *target = *(uint64_t **)arguments[0];
    const uint64_t *source = *(uint64_t **)arguments[1];
    const uint64_t *numbers = arguments[2];
    if (name[0] == 'f') {
        atomic_store((_Atomic uint64_t *)target, *source | 1);
    } else if (name[0] == 'p') {
        puts("the last launch ran");
    } else {
        uint64_t number = name[0] == 'l' ? numbers[0] ^ numbers[LARGE_WORDS - 1] : numbers[0];
        for (int i = 0; i < WORDS; i++)
            target[i] = target[i] * 31 + source[(i + 1) % WORDS] + number;
    }
}

static const size_t small_sizes[] = {8, 8, 8};
static const size_t large_sizes[] = {8, 8, sizeof(Large)};
static CUkernel flag_kernel;

static uint64_t draw(Program *p, uint64_t choices) {
    p->random = p->random * 6364136223846793005U + 1442695040888963407U;
    return (p->random >> 33) % choices;
}

static void see(Program *p, uint64_t value) {
    p->checksum = p->checksum * 1000003 + value;
}

static uint64_t *any_buffer(Program *p) {
    return p->buffer[draw(p, BUFFERS)];
}

/* The arguments are spoiled at once, as a caller's stack is. */
static void launch_with(Program *p, CUkernel kernel, dim3 grid, unsigned threads, unsigned shared) {
    struct {
        uint64_t *target, *source;
        Large numbers;
    } packed = {any_buffer(p)};
    packed.source = any_buffer(p);
    packed.numbers.word[0] = draw(p, 1000);
    packed.numbers.word[LARGE_WORDS - 1] = draw(p, 1000);
    void *arguments[] = {&packed.target, &packed.source, &packed.numbers};
    size_t bytes = sizeof packed;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes,
                     0};
    CUlaunchAttribute priority = {CU_LAUNCH_ATTRIBUTE_PRIORITY, .value.priority = 1};
    CUlaunchConfig config = {grid.x, grid.y, 1, threads, 1, 1, shared, p->stream, &priority, 1};
    uint64_t way = draw(p, 8);
    if (way < 3)
        see(p, launchers[way]((CUfunction)kernel, grid.x, grid.y, 1, threads, 1, 1, shared,
                              p->stream, arguments, NULL));
    else if (way < 5)
        see(p, cuLaunchKernelEx(&config, (CUfunction)kernel, way == 3 ? arguments : NULL,
                                way == 3 ? NULL : extra));
    else
        see(p,
            __cudaLaunchKernel(kernel, grid, (dim3){threads, 1, 1}, arguments, shared, p->stream));
    explicit_bzero(&packed, sizeof packed);
}

static void launch_several(Program *p) {
    CUkernel kernels[] = {p->small, p->small, p->large, p->replaced};
    for (uint64_t left = 1 + draw(p, draw(p, 20) ? 8 : 150); left; left--)
        launch_with(p, kernels[draw(p, 4)], (dim3){1 + (unsigned)draw(p, 3), 1, 1}, 128, 0);
}

static void launch_what_may_be_refused(Program *p) {
    dim3 grids[] = {{2, 1, 1}, {4, 1, 1}, {4, 1, 1}, {3, 1, 1}, {0, 1, 1}, {2, 70000, 1}};
    dim3 grid = grids[draw(p, 6)];
    unsigned threads = draw(p, 8) ? 128 : 2048;
    launch_with(p, p->clustered, grid, threads, draw(p, 2) ? 0 : 60000);
}

static void set_attribute(Program *p) {
    const CUfunction_attribute attribute = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    int bytes = draw(p, 4) ? 70000 : 50000;
    see(p, draw(p, 2) ? cuFuncSetAttribute((CUfunction)p->clustered, attribute, bytes)
                      : cuKernelSetAttribute(attribute, bytes, p->clustered, 0));
}

static void fill_or_copy(Program *p) {
    CUdeviceptr target = (CUdeviceptr)any_buffer(p);
    CUdeviceptr source = (CUdeviceptr)any_buffer(p) + 64;
    uint64_t way = draw(p, 8);
    see(p, way < 3   ? cuMemcpyDtoDAsync(target, source, 64, p->stream)
           : way < 5 ? cuMemsetD32Async(target, 1 + (unsigned)draw(p, 99), 3, p->stream)
                     : cuMemsetD8Async(way == 7 ? 0 : target, (uint8_t)draw(p, 99), 5, p->stream));
}

static void see_buffers(void *program) {
    Program *p = program;
    for (int i = 0; i < BUFFERS * WORDS; i++)
        see(p, p->buffer[i / WORDS][i % WORDS]);
}

static void look(Program *p) {
    uint64_t way = draw(p, 7);
    uint64_t word;
    if (way < 3) {
        readers[way](&word, (CUdeviceptr)any_buffer(p), sizeof word);
        see(p, word);
    } else if (way == 3) {
        cuLaunchHostFunc(p->stream, see_buffers, p);
    } else {
        if (way == 4 && !cuEventRecord(p->event, p->stream))
            cuEventQuery(p->event);
        else if (way == 5)
            cuStreamSynchronize(p->stream);
        else
            cuCtxSynchronize();
        see_buffers(p);
    }
}

/* No call of the driver follows the launch. */
static void poll_memory(Program *p) {
    _Atomic uint64_t flag = 0;
    void *target = (void *)&flag;
    uint64_t *source = any_buffer(p);
    launchers[0]((CUfunction)flag_kernel, 1, 1, 1, 1, 1, 1, 0, p->stream,
                 (void *[]){&target, &source, &source}, NULL);
    while (!flag)
        usleep(20);
    see(p, flag);
}

static void change_stream(Program *p) {
    cuEventRecord(p->event, p->stream);
    uint64_t context = draw(p, 4) ? 0 : 1;
    if (!draw(p, 8))
        cuStreamDestroy(p->stream);
    cuCtxSetCurrent(p->context = p->contexts[context]);
    p->stream = (CUstream)((char *)p->first_stream + context * STREAMS + draw(p, STREAMS));
    cuStreamWaitEvent(p->stream, p->event, 0);
}

static void use_per_thread_stream(Program *p) {
    uint64_t *target = any_buffer(p);
    uint64_t number = draw(p, 1000);
    cuEventRecord(p->event, p->stream);
    cuLaunchKernelEx_ptsz(&(CUlaunchConfig){1, 1, 1, 128, 1, 1}, (CUfunction)p->small,
                          (void *[]){&target, &target, &number}, NULL);
    see(p, (uintptr_t)standin_last_stream());
}

static void capture(Program *p) {
    CUgraph graph;
    CUgraphExec executable;
    size_t nodes = 0;
    cuStreamBeginCapture(p->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    launch_several(p);
    cuStreamEndCapture(p->stream, &graph);
    cuGraphGetNodes(graph, NULL, &nodes);
    see(p, nodes);
    cuGraphInstantiate(&executable, graph, 0);
    launch_several(p);
    see(p, cuGraphLaunch(executable, p->stream));
    cuGraphExecDestroy(executable);
}

static uint64_t *allocate(Program *p) {
    CUdeviceptr address;
    cuMemAlloc(&address, WORDS * sizeof(uint64_t));
    cuMemsetD8Async(address, (uint8_t)draw(p, 99), WORDS * sizeof(uint64_t), p->stream);
    return (uint64_t *)address;
}

static void reallocate(Program *p) {
    uint64_t **buffer = &p->buffer[draw(p, BUFFERS)];
    cuMemFree((CUdeviceptr)*buffer);
    *buffer = allocate(p);
}

/* The next module's kernel gets the same handle, and may get the same name. */
static void reload_module(Program *p) {
    cuModuleUnload(NULL);
    p->replaced_is_large = draw(p, 2);
    standin_replace_kernel(p->replaced, p->replaced_is_large ? "loaded" : "swapped", 3,
                           p->replaced_is_large || draw(p, 2) ? large_sizes : small_sizes);
}

static void fork_a_child(Program *p) {
    pid_t child = p->may_fork ? fork() : -1;
    int status = 0;
    if (child == 0)
        _exit((int)cuCtxSynchronize());
    if (child > 0)
        waitpid(child, &status, 0);
    see(p, (uint64_t)status);
}

static void take_step(Program *p) {
    static const struct {
        void (*take)(Program *);
        uint64_t weight;
    } steps[] = {{launch_several, 200},
                 {launch_what_may_be_refused, 60},
                 {set_attribute, 30},
                 {fill_or_copy, 80},
                 {look, 40},
                 {poll_memory, 2},
                 {change_stream, 6},
                 {use_per_thread_stream, 4},
                 {capture, 2},
                 {reallocate, 4},
                 {reload_module, 1},
                 {fork_a_child, 1}};
    uint64_t lot = draw(p, 430);
    int step = 0;
    while (lot >= steps[step].weight)
        lot -= steps[step++].weight;
    steps[step].take(p);
}

typedef struct {
    Program *program;
    int number;
} Member;

static void *take_turns(void *argument) {
    const Member *member = argument;
    Program *p = member->program;
    pthread_mutex_lock(&p->lock);
    while (p->steps_left) {
        if (p->turn != member->number) {
            pthread_cond_wait(&p->turn_changed, &p->lock);
            continue;
        }
        cuCtxSetCurrent(p->context);
        take_step(p);
        p->turn = draw(p, 12) ? p->turn : (int)draw(p, MEMBERS);
        if (!--p->steps_left || p->turn != member->number)
            pthread_cond_broadcast(&p->turn_changed);
    }
    pthread_mutex_unlock(&p->lock);
    return NULL;
}

static void *run_program(void *program) {
    Program *p = program;
    cuCtxSetCurrent(p->context);
    cuEventCreate(&p->event, 0);
    p->small = standin_add_kernel("small", 3, small_sizes);
    p->large = standin_add_kernel("large", 3, large_sizes);
    p->replaced = standin_add_kernel("swapped", 3, small_sizes);
    p->clustered = standin_add_kernel("clustered", 3, small_sizes);
    standin_require_cluster(p->clustered, 2);
    for (int i = 0; i < BUFFERS; i++)
        p->buffer[i] = allocate(p);
    pthread_t other;
    pthread_create(&other, NULL, take_turns, &(Member){p, 1});
    take_turns(&(Member){p, 0});
    pthread_join(other, NULL);
    cuStreamSynchronize(p->stream);
    see_buffers(p);
    return NULL;
}

/* Odd seeds run one team alone, because other teams' barriers could hide a missing one. */
static void run_seed(uint64_t seed) {
    CUcontext contexts[CONTEXTS];
    for (int i = 0; i < CONTEXTS; i++) {
        standin_new_context("NVIDIA H100", 90);
        cuCtxGetCurrent(&contexts[i]);
    }
    int teams = seed % 2 ? 1 : TEAMS;
    Program programs[TEAMS];
    pthread_t threads[TEAMS];
    for (int i = 0; i < teams; i++) {
        CUstream stream = (CUstream)(uintptr_t)(STANDIN_FIRST_NON_BLOCKING_STREAM + 100 * i);
        programs[i] = (Program){seed * TEAMS + i,
                                .may_fork = teams == 1,
                                .contexts = {contexts[i / 2], contexts[1 - i / 2]},
                                contexts[i / 2],
                                stream,
                                stream,
                                .steps_left = STEPS};
        pthread_create(&threads[i], NULL, run_program, &programs[i]);
    }
    for (int i = 0; i < teams; i++) {
        pthread_join(threads[i], NULL);
        printf("%lu %d %lx\n", seed, i, programs[i].checksum);
    }
    for (int i = 0; i < CONTEXTS; i++)
        cuCtxDestroy(contexts[i]);
}

static void find_entry_points(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
    launchers[0] = cuLaunchKernel;
    launchers[1] = dlsym(driver, "cuLaunchKernel");
    cuGetProcAddress("cuLaunchKernel", (void **)&launchers[2], CUDA_VERSION, 0, NULL);
    readers[0] = cuMemcpyDtoH;
    readers[1] = dlsym(RTLD_DEFAULT, "cuMemcpyDtoH_v2");
    cuGetProcAddress("cuMemcpyDtoH", (void **)&readers[2], CUDA_VERSION, 0, NULL);
}

/* The arguments are the first seed and the number of seeds. */
int main(int argc, char **argv) {
    if (argc != 3)
        return EXIT_FAILURE;
    find_entry_points();
    standin_set_vendor_kernels(run_kernel);
    /* With no spare core, launches are queued only while the GPU has work waiting. */
    standin_set_events_pending(!getenv("GPU_IS_IDLE"));
    flag_kernel = standin_add_kernel("flag", 3, small_sizes);
    uint64_t first = strtoul(argv[1], NULL, 10);
    for (uint64_t seed = first; seed < first + strtoul(argv[2], NULL, 10); seed++)
        run_seed(seed);
    standin_new_context("NVIDIA H100", 90);
    CUkernel last = standin_add_kernel("print", 3, small_sizes);
    for (int i = 0; i < 2; i++)
        cuLaunchKernel((CUfunction)last, 1, 1, 1, 1, 1, 1, 0, NULL,
                       (void *[]){&first, &first, &first}, NULL);
    return EXIT_SUCCESS;
}
