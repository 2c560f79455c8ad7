#include "dispatch/process/background.h"

#include "dispatch/check/shadow.h"
#include "dispatch/policy.h"
#include "dispatch/record/record.h"
#include "dispatch/rollout/control.h"
#include "dispatch/rollout/policy_layers.h"
#include "dispatch/rollout/steps.h"
#include "dispatch/settings/settings.h"
#include "shim/clock.h"
#include "shim/log.h"
#include "shim/thread.h"

#include <pthread.h>
#include <string.h>
#include <sys/param.h>

static const int64_t tick_ns = NS_PER_SECOND / 4;
static const int64_t longest_wait_ns = 5 * NS_PER_SECOND;

/* A young process writes often, so that a short one that is killed leaves its counts. An old one
 * writes seldom, since thousands of ranks may share the file system. */
static const int64_t longest_refresh_ns = 15 * NS_PER_SECOND;
enum {
    REFRESHES_PER_AGE = 4
};

typedef enum {
    STAGE_NONE,
    STAGE_STARTED, /* Its thread exists and may begin to work. */
    STAGE_RUNNING, /* It has done its work at least once. */
    STAGE_FINISHING,
    STAGE_FINISHED
} Stage;

/* A chore is a thread that does its work at each tick, and once more at exit if it is asked to. */
typedef struct {
    const char *name;
    void (*work)(bool is_last);
    Stage stage;
} Chore;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t stage_changed;

static void advance_to(Chore *chore, Stage next) {
    pthread_mutex_lock(&lock);
    if (next > chore->stage) {
        chore->stage = next;
        pthread_cond_broadcast(&stage_changed);
    }
    pthread_mutex_unlock(&lock);
}

static bool wait_for(const Chore *chore, Stage wanted, int64_t nanoseconds) {
    struct timespec deadline = clock_timespec(clock_now_ns() + nanoseconds);
    pthread_mutex_lock(&lock);
    while (chore->stage < wanted && nanoseconds &&
           pthread_cond_timedwait(&stage_changed, &lock, &deadline) == 0)
        continue;
    bool reached = chore->stage >= wanted;
    pthread_mutex_unlock(&lock);
    return reached;
}

static void read_control(bool is_last) {
    (void)is_last;
    control_poll();
}

/* An override normally takes effect when a step ends. If no step is going to end, it does so
 * here. */
static void apply_overrides_and_verdicts(bool is_last) {
    (void)is_last;
    if (!steps_end_is_expected())
        policy_layers_commit();
    shadow_collect();
}

/* A change of policy, such as a quarantine, is written at once, because an operator waits for
 * it. */
static void write_record(bool is_last) {
    static int64_t born_ns;
    static int64_t due_ns;
    static Policy written;
    int64_t now_ns = clock_now_ns();
    born_ns = born_ns ? born_ns : now_ns;
    Policy policy = policy_in_force();
    bool has_changed = !settings.ab.window && !policy_has_same_settings(policy, written);
    if (now_ns < due_ns && !has_changed && !is_last)
        return;
    written = policy;
    due_ns = now_ns + MIN((now_ns - born_ns) / REFRESHES_PER_AGE, longest_refresh_ns);
    record_write(is_last);
}

static Chore reader = {"shunt-control", read_control};
static Chore applier = {"shunt-apply", apply_overrides_and_verdicts};
static Chore writer = {"shunt-record", write_record};

static void *run_chore(void *argument) {
    Chore *chore = argument;
    pthread_setname_np(pthread_self(), chore->name);
    while (!wait_for(chore, STAGE_STARTED, longest_wait_ns))
        continue;
    do {
        chore->work(false);
        advance_to(chore, STAGE_RUNNING);
    } while (!wait_for(chore, STAGE_FINISHING, tick_ns));
    chore->work(true);
    advance_to(chore, STAGE_FINISHED);
    return NULL;
}

static bool create_thread(Chore *chore) {
    int error = thread_start(run_chore, chore);
    if (error)
        log_warn("cannot start a thread (%s), so Shunt stays off", strerror(error));
    return !error;
}

static bool start(Chore *chore) {
    if (!create_thread(chore))
        return false;
    advance_to(chore, STAGE_STARTED);
    return true;
}

/* A control file that cannot be read yet may say "off", so Shunt is off until it has been read. */
static bool start_reader(void) {
    policy_layers_request(&(Override){.mode = MODE_OFF});
    if (!start(&reader))
        return false;
    if (!wait_for(&reader, STAGE_RUNNING, longest_wait_ns))
        log_warn("SHUNT_CONTROL=%s does not answer, so Shunt is off until it does",
                 settings.control);
    policy_layers_commit();
    return true;
}

bool background_start(void) {
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&stage_changed, &monotonic);
    if (!settings.control[0] && !settings.directory[0] && settings.verify == 0)
        return true;
    return (!settings.control[0] || start_reader()) && start(&applier) &&
           (!settings.directory[0] || create_thread(&writer));
}

void background_begin_records(void) {
    if (settings.directory[0])
        advance_to(&writer, STAGE_STARTED);
}

static bool finish(Chore *chore) {
    if (!wait_for(chore, STAGE_STARTED, 0))
        return true;
    advance_to(chore, STAGE_FINISHING);
    return wait_for(chore, STAGE_FINISHED, longest_wait_ns);
}

/* The applier finishes first, so that the last checks' results are in the last record. The reader
 * is left running, because nothing needs the control file any more. */
void background_finish(void) {
    finish(&applier);
    if (!finish(&writer))
        log_warn("SHUNT_DIR=%s does not answer; the job exits without its last record",
                 settings.directory);
}
