#include "dispatch/housekeeper.h"

#include "dispatch/control.h"
#include "dispatch/process.h"
#include "dispatch/record.h"
#include "dispatch/settings.h"
#include "dispatch/shadow.h"
#include "shim/clock.h"
#include "shim/log.h"

#include <pthread.h>
#include <signal.h>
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
    STAGE_STARTING,
    STAGE_RUNNING,
    STAGE_FINISHING,
    STAGE_FINISHED
} Stage;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t stage_changed;
static Stage stage;

static void advance_to(Stage next) {
    pthread_mutex_lock(&lock);
    stage = MAX(stage, next);
    pthread_cond_broadcast(&stage_changed);
    pthread_mutex_unlock(&lock);
}

static bool wait_for(Stage wanted, int64_t nanoseconds) {
    struct timespec deadline = clock_timespec(clock_now_ns() + nanoseconds);
    pthread_mutex_lock(&lock);
    while (stage < wanted && pthread_cond_timedwait(&stage_changed, &lock, &deadline) == 0)
        continue;
    bool reached = stage >= wanted;
    pthread_mutex_unlock(&lock);
    return reached;
}

/* A change of policy, such as a quarantine, is written at once: an operator waits for it. */
static void refresh_record(int64_t age_ns) {
    static int64_t due_ns;
    static Policy written;
    Policy policy = dispatch_policy();
    if (age_ns < due_ns && (settings.ab.window || !memcmp(&policy, &written, sizeof policy)))
        return;
    written = policy;
    due_ns = age_ns + MIN(age_ns / REFRESHES_PER_AGE, longest_refresh_ns);
    record_write(false);
}

static void *keep_house(void *unused) {
    pthread_setname_np(pthread_self(), "shunt");
    int64_t born_ns = clock_now_ns();
    for (bool finishing = false; !finishing; finishing = wait_for(STAGE_FINISHING, tick_ns)) {
        if (settings.control[0])
            control_poll();
        advance_to(STAGE_RUNNING);
        if (settings.verify > 0)
            shadow_collect();
        if (settings.directory[0])
            refresh_record(clock_now_ns() - born_ns);
    }
    if (settings.verify > 0)
        shadow_collect();
    if (settings.directory[0])
        record_write(true);
    advance_to(STAGE_FINISHED);
    return unused;
}

static int create_thread(void) {
    sigset_t all;
    sigset_t original;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &original);
    int error = pthread_create(&thread, NULL, keep_house, NULL);
    pthread_sigmask(SIG_SETMASK, &original, NULL);
    return error ? error : pthread_detach(thread);
}

bool housekeeper_start(void) {
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&stage_changed, &monotonic);
    int error = create_thread();
    if (error) {
        log_warn("cannot start a thread (%s), so Shunt stays off", strerror(error));
        return false;
    }
    advance_to(STAGE_STARTING);
    if (settings.control[0] && !wait_for(STAGE_RUNNING, longest_wait_ns))
        log_warn("SHUNT_CONTROL=%s does not answer; the job starts without it", settings.control);
    return true;
}

void housekeeper_finish(void) {
    if (!wait_for(STAGE_STARTING, 0))
        return;
    advance_to(STAGE_FINISHING);
    if (!wait_for(STAGE_FINISHED, longest_wait_ns))
        log_warn("the file system does not answer; the job exits without its last record");
}
