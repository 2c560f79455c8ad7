#include "dispatch/control.h"

#include "dispatch/facts.h"
#include "dispatch/settings.h"
#include "dispatch/steps.h"
#include "dispatch/switchboard.h"
#include "shim/log.h"

#include <string.h>

static void follow(const Change *change) {
    static Change last = {.mode = MODE_UNCHANGED};
    if (!memcmp(change, &last, sizeof last))
        return;
    last = *change;
    switchboard_request(change);
    char text[512];
    TextBuffer buffer = TEXT_BUFFER(text);
    change_print(change, "; ", &buffer);
    log_info("the control file now says %s", text);
    if (settings.ab.window)
        facts_note("the control file overrules both arms of the A/B test: %s", text);
}

void control_poll(void) {
    static char complaint[FACTS_NOTE_BYTES]; /* the last, so that each fault is reported once */
    char error[sizeof complaint];
    TextBuffer buffer = TEXT_BUFFER(error);
    Change change;
    /* Opening by name each time sees through NFS's attribute cache and a ConfigMap's link swap. */
    if (change_read(settings.control, &buffer, &change))
        follow(&change);
    else if (strcmp(error, complaint) != 0)
        log_warn("keeping the last good state, since SHUNT_CONTROL=%s cannot be used: %s",
                 settings.control, error);
    memcpy(complaint, error, buffer.length + 1);
    if (!steps_end_is_expected())
        switchboard_commit();
}
