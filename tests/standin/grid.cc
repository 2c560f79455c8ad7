#include "tests/standin/grid.h"

#include <sanitizer/common_interface_defs.h>
#include <ucontext.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <vector>

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

namespace {

constexpr size_t stack_bytes = 64 << 10;
constexpr long most_waits = 10'000'000;

struct Fiber {
    void *resume_at[5]; // for __builtin_setjmp: swapcontext makes a system call at every switch
    const void *stack = nullptr;
    size_t stack_size = 0;
    uint3 thread;
};

Fiber scheduler;
Fiber *running = &scheduler;
// Nothing here is destroyed, because threads may still launch while the process exits.
auto &idle = *new std::vector<Fiber *>;
auto &waiting = *new std::deque<Fiber *>;

KernelBody body;
const void *body_params;
char *shared;
unsigned started, unfinished, at_barrier, barriers_passed;

unsigned block_threads() {
    return blockDim.x * blockDim.y * blockDim.z;
}

std::map<std::string, CpuKernel> &registry() {
    static auto &kernels = *new std::map<std::string, CpuKernel>;
    return kernels;
}

void announce_switch([[maybe_unused]] const Fiber *to) {
#ifdef __SANITIZE_ADDRESS__
    static void *fake_stack;
    __sanitizer_start_switch_fiber(&fake_stack, to->stack, to->stack_size);
#endif
}

void confirm_switch() {
#ifdef __SANITIZE_ADDRESS__
    bool from_scheduler = running != &scheduler;
    __sanitizer_finish_switch_fiber(nullptr, from_scheduler ? &scheduler.stack : nullptr,
                                    from_scheduler ? &scheduler.stack_size : nullptr);
#endif
}

// A caller that knew that this never returns would have the sanitizer clear the fiber's stack,
// which takes a system call. The fiber is resumed later, so its frames stay in use.
[[gnu::noipa, gnu::no_sanitize_address]] void jump_to_running() {
    __builtin_longjmp(running->resume_at, 1);
}

[[gnu::noinline]] void switch_to(Fiber *to, ucontext_t *first_time = nullptr) {
    if (!__builtin_setjmp(running->resume_at)) {
        announce_switch(running = to);
        first_time ? static_cast<void>(setcontext(first_time)) : jump_to_running();
    }
    confirm_switch();
}

// A fiber takes thread after thread, so a kernel that never waits needs only one.
void fiber_main() {
    confirm_switch();
    for (;;) {
        while (started < block_threads()) {
            threadIdx = {started % blockDim.x, started / blockDim.x % blockDim.y,
                         started / blockDim.x / blockDim.y};
            running->thread = threadIdx;
            started++;
            body(body_params);
            unfinished--;
        }
        idle.push_back(running);
        switch_to(&scheduler);
    }
}

void start_threads() {
    if (!idle.empty()) {
        Fiber *fiber = idle.back();
        idle.pop_back();
        return switch_to(fiber);
    }
    auto *fiber = new Fiber{{}, malloc(stack_bytes), stack_bytes, {}};
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {const_cast<void *>(fiber->stack), 0, stack_bytes};
    makecontext(&context, fiber_main, 0);
    switch_to(fiber, &context);
}

void run_block(const char *name) {
    started = at_barrier = 0;
    unfinished = block_threads();
    while (started < block_threads())
        start_threads();
    for (long waits = 0; !waiting.empty(); waits++) {
        if (waits == most_waits) {
            fprintf(stderr, "%s: deadlock in block %u\n", name, blockIdx.x);
            abort();
        }
        Fiber *fiber = waiting.front();
        waiting.pop_front();
        threadIdx = fiber->thread;
        switch_to(fiber);
    }
}

} // namespace

bool grid_register(const char *name, int max_threads, KernelBody kernel_body) {
    return registry().emplace(name, CpuKernel{name, max_threads, kernel_body}).second;
}

const CpuKernel *grid_find(const char *name) {
    auto found = registry().find(name);
    return found == registry().end() ? nullptr : &found->second;
}

void grid_run(const CpuKernel &kernel, dim3 grid, dim3 block, size_t shared_bytes,
              const void *params) {
    static std::mutex one_grid;
    std::lock_guard<std::mutex> guard(one_grid);
    gridDim = grid;
    blockDim = block;
    body = kernel.body;
    body_params = params;
    if (posix_memalign(reinterpret_cast<void **>(&shared), 1024, shared_bytes))
        abort();
    for (unsigned index = 0; index < grid.x * grid.y * grid.z; index++) {
        blockIdx = {index % grid.x, index / grid.x % grid.y, index / grid.x / grid.y};
        memset(shared, 0xff, shared_bytes);
        run_block(kernel.name);
    }
    free(shared);
}

char *grid_shared() {
    return shared;
}

void grid_yield() {
    waiting.push_back(running);
    switch_to(&scheduler);
}

// Threads that have returned do not hold up the others, as on the GPU.
void grid_sync_block() {
    unsigned this_barrier = barriers_passed;
    at_barrier++;
    while (barriers_passed == this_barrier) {
        if (at_barrier < unfinished) {
            grid_yield();
        } else {
            at_barrier = 0;
            barriers_passed++;
        }
    }
}

void grid_sync_warp() {
    static unsigned arrivals[32];
    unsigned &arrived = arrivals[threadIdx.x / 32], round = arrived++ / 32;
    while (arrived / 32 == round)
        grid_yield();
}
