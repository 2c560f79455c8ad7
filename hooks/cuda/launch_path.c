#include "hooks/cuda/launch_path.h"

#include "dispatch/cuda/kernels.h"
#include "dispatch/cuda/step_timer.h"
#include "dispatch/queue/backlog.h"
#include "dispatch/queue/barrier.h"
#include "dispatch/queue/refusal.h"
#include "dispatch/queue/spare_core.h"
#include "hooks/cuda/coverage.h"
#include "hooks/cuda/intercept.h"
#include "hooks/cuda/shortcut.h"
#include "rules/map/gate.h"
#include "shim/symbols.h"

#include <errno.h>

_Thread_local Forwarding *launch_forwarding;

typedef struct {
    KnownKernel *kernel;
    _Alignas(QUEUE_ALIGNMENT) Launch launch; /* This is a copy, whose other parts follow. */
} QueuedLaunch;

static CUresult issue(const void *payload, Window *window) {
    const QueuedLaunch *queued = payload;
    return launch_issue(queued->kernel, &queued->launch, window);
}

/* An observed launch is only decoded later, so the others need no copy of their parameters. */
static bool enqueue(const LaunchSite *site, const Launch *launch, Policy policy, QueuePace pace,
                    LapId lap) {
    Launch whole = *launch;
    whole.name = site->kernel->name;
    whole.lap = lap;
    whole.function = site->function;
    whole.parameter_bytes = site->parameters.bytes;
    whole.parameter_count =
        pace == QUEUE_OBSERVED && !site->is_decoded ? 0 : site->parameters.count;
    if (pace == QUEUE_AT_ONCE && profiler_is_active())
        whole.tag = profiler_tag();
    size_t bytes = launch_copy_bytes(&whole);
    QueuedLaunch *queued = bytes ? queue_reserve(site->queue, launch->stream,
                                                 offsetof(QueuedLaunch, launch) + bytes, pace)
                                 : NULL;
    if (!queued)
        return false;
    queued->kernel = site->kernel;
    launch_copy(&whole, &queued->launch);
    queue_commit(site->queue, issue, policy, pace);
    return true;
}

/* Shunt's kernels are loaded at the job's first launch, because a later load could fall into a
 * graph capture, or wait for a collective that is already running. A load can also take the
 * loader's lock, which the launcher must not do. */
static void load_kernels_early(CudaContext *context, CUstream stream, Policy policy) {
    if (!context || context->kernels != KERNELS_UNLOADED || !policy_acts(policy) ||
        !((context->device->measured | policy.enabled) & ~policy.disabled || policy.earned))
        return;
    int saved_errno = errno;
    cuda_kernels_load(&(CudaQueue){context, stream});
    errno = saved_errno;
}

__attribute__((noinline)) static void prove(LaunchSite *site, const Launch *launch,
                                            CUfunction function) {
    int saved_errno = errno;
    if (launch->runtime)
        coverage_check_runtime(launch->runtime);
    if (queue_is_open(site->context, dispatch_policy()))
        launch_site_prove(site, launch, function);
    errno = saved_errno;
}

/* A substitute proves a site too: probation has run the vendor's kernel, the decoder has checked
 * the block, and the stream has taken a launch. */
static bool serve_now(LaunchSite *site, const Launch *launch, Forwarding *forwarding) {
    queue_barrier(REACH_STREAM, launch->stream);
    if (!site || dispatch_is_off() || queue_failure || !launch_intercept(site->kernel, launch))
        return false;
    if (forwarding->site_to_prove)
        prove(site, launch, launch_driver_handle(launch));
    return true;
}

/* A large step opens a window, and the steps after it join whatever their size. */
static bool is_in_large_run(const LaunchSite *site, const Launch *launch) {
    static _Thread_local bool is_in_run;
    int64_t threads = (int64_t)launch->grid.x * launch->grid.y * launch->block.x;
    is_in_run = site->vectors_per_thread &&
                (is_in_run ||
                 map_repays_holding(site->context->device, threads * site->vectors_per_thread));
    return is_in_run;
}

/* Only exact rules take a step, so no bit depends on whether one is looked at. */
static void pass_unread(LaunchSite *site, const Launch *launch, Policy policy, QueuePace pace) {
    queue_barrier(REACH_STREAM, launch->stream);
    if (pace == QUEUE_OBSERVED && spare_core_exists())
        ledger_count_queued(true);
    if (!site->unread)
        site->unread = ledger_tally(site->kernel->name,
                                    site->is_decoded ? DECLINE_TOO_SMALL : site->kernel->decline);
    counter_add(site->unread, 1);
    if (pace != QUEUE_AT_ONCE && backlog_is_missing())
        shortcut_open(site, launch, policy);
}

/* The runtime's own work on a launch costs about what Shunt's hook does, and a proved launch needs
 * none of it. If the driver refuses it all the same, the runtime is given the launch and its error.
 */
static bool pass_over_runtime(const LaunchSite *site, const Launch *launch, Policy policy) {
    if (!launch->runtime || profiler_is_active() || queue_failure)
        return false;
    Launch direct = *launch;
    direct.function = site->function;
    direct.name = policy_acts(policy) ? site->kernel->name : NULL;
    return launch_as_given(&direct);
}

typedef enum {
    WAY_QUEUE,
    WAY_ALONE, /* The rules see the launch at once. */
    WAY_UNREAD
} Way;

static Way way_alone(const LaunchSite *site, bool is_large) {
    return is_large || site->has_own_op ? WAY_ALONE : WAY_UNREAD;
}

/* Without a launcher, all that Shunt does with a launch takes the job's own thread. That pays only
 * while the GPU has work waiting. */
static Way choose_way(const LaunchSite *site, const Launch *launch, QueuePace pace) {
    if (pace == QUEUE_BY_LAUNCHER)
        return WAY_QUEUE;
    if (pace == QUEUE_IN_BATCHES)
        return backlog_exists(launch->stream) ? WAY_QUEUE : way_alone(site, false);
    if (pace == QUEUE_AT_ONCE)
        return site->vectors_per_thread ? WAY_QUEUE : way_alone(site, false);
    bool is_large = is_in_large_run(site, launch);
    if (is_large)
        shortcut_close();
    bool has_backlog = backlog_exists(launch->stream);
    if (spare_core_exists())
        return has_backlog || is_large || site->has_own_op ? WAY_QUEUE : WAY_UNREAD;
    return has_backlog && is_large ? WAY_QUEUE : way_alone(site, is_large);
}

static bool serve_proved(LaunchSite *site, const Launch *launch, Policy policy,
                         Forwarding *forwarding) {
    QueuePace pace = queue_pace(policy);
    Way way = choose_way(site, launch, pace);
    if (way == WAY_QUEUE && enqueue(site, launch, policy, pace, forwarding->lap))
        return pace != QUEUE_OBSERVED || pass_over_runtime(site, launch, policy);
    if (way == WAY_UNREAD)
        pass_unread(site, launch, policy, pace);
    else if (serve_now(site, launch, forwarding))
        return true;
    return pass_over_runtime(site, launch, policy);
}

/* A plan that the thread has just observed is for this launch, or for the matmul that makes it. */
static void end_lap(const Forwarding *forwarding) {
    stopwatch_end(forwarding->lap);
    stopwatch_replace_by_plans(forwarding->lap);
}

__attribute__((noinline)) static bool take_whole_path(const Launch *launch,
                                                      Forwarding *forwarding) {
    coverage_review();
    LaunchSite *site = launch_site_find(launch);
    if (site && steps_notice(site->step_role))
        cuda_end_step(launch->stream);
    Policy policy = dispatch_policy();
    if (site && launch->runtime)
        load_kernels_early(site->context, launch->stream, policy);
    bool is_open = site && site->state != SITE_NEVER_QUEUED && queue_is_open(site->context, policy);
    bool is_proved = is_open && launch_site_covers(site, launch);
    if (is_open && !is_proved)
        forwarding->site_to_prove = site;
    /* An observed launch has its lap from the start, so that whoever decodes it can name it. */
    if (site && policy.mode == MODE_OBSERVE)
        forwarding->lap = stopwatch_begin(launch->stream, site->kernel->name);
    if (is_proved ? serve_proved(site, launch, policy, forwarding)
                  : serve_now(site, launch, forwarding)) {
        end_lap(forwarding);
        return true;
    }
    if (site && policy_acts(policy))
        forwarding->lap = stopwatch_begin(launch->stream, site->kernel->name);
    return false;
}

bool launch_take(const Launch *launch, Forwarding *forwarding) {
    ShortcutOutcome outcome = shortcut_take(launch);
    if (outcome == SHORTCUT_LAUNCHED)
        return true;
    *forwarding = (Forwarding){launch};
    if (outcome == SHORTCUT_CLOSED && take_whole_path(launch, forwarding))
        return true;
    launch_forwarding = forwarding;
    return false;
}

void launch_end_forwarding(const Forwarding *forwarding, bool succeeded) {
    launch_forwarding = NULL;
    end_lap(forwarding);
    if (!succeeded || !forwarding->site_to_prove)
        return;
    if (forwarding->function)
        coverage_check_driver(forwarding->driver_function);
    else
        queue_refuse("%s reaches the driver in a way that Shunt cannot follow",
                     symbols_file_name(forwarding->launch->runtime));
    prove(forwarding->site_to_prove, forwarding->launch, forwarding->function);
}
