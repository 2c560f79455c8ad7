#include "dispatch/process.h"

#include "dispatch/record.h"
#include "dispatch/settings.h"
#include "shim/log.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

_Atomic Policy process_current_policy = (Policy){.mode = MODE_COUNT};

static _Atomic pid_t started_in;

/* A vendor runtime does not survive a fork, and another thread may have held one of our locks. */
static void stand_down(void) {
    process_current_policy = (Policy){.mode = MODE_OFF};
}

static void start(void) {
    settings_read(environ, &settings);
    log_set_level((LogLevel)settings.log_level);
    if (pthread_atfork(NULL, NULL, stand_down))
        settings.mode = MODE_OFF;
    log_info("active in process %d, mode %s", getpid(), mode_names[settings.mode]);
    started_in = getpid();
    process_current_policy = (Policy){settings.mode, settings.disabled, settings.enabled};
}

Policy process_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved_errno = errno;
    pthread_once(&once, start);
    errno = saved_errno;
    return process_current_policy;
}

/* Frees nothing and calls no vendor: other threads may still be launching. */
__attribute__((destructor)) static void finish(void) {
    if (started_in == getpid() && settings.directory[0])
        record_write();
}
