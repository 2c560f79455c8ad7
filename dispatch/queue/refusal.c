#include "dispatch/queue/refusal.h"

#include "dispatch/notes.h"
#include "dispatch/queue/barrier.h"

#include <stdarg.h>
#include <stdio.h>

_Atomic RefusalState queue_refusal;
static char reason[NOTE_BYTES];

void queue_refuse(const char *format, ...) {
    RefusalState none = REFUSAL_NONE;
    if (atomic_compare_exchange_strong(&queue_refusal, &none, REFUSAL_TOLD)) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(reason, sizeof reason, format, arguments);
        va_end(arguments);
        queue_refusal = REFUSAL_UNTOLD;
    }
    queue_barrier(REACH_ANYWHERE, NULL);
}

void queue_close(void) {
    queue_refusal = REFUSAL_TOLD;
}

void queue_tell_refusal(void) {
    RefusalState untold = REFUSAL_UNTOLD;
    if (atomic_compare_exchange_strong(&queue_refusal, &untold, REFUSAL_TOLD))
        notes_set_unqueued(reason);
}
