#include "dispatch/rollout/control.h"

#include "dispatch/notes.h"
#include "dispatch/rollout/policy_layers.h"
#include "dispatch/settings/control_text.h"
#include "dispatch/settings/identity.h"
#include "dispatch/settings/settings.h"
#include "shim/log.h"

#include <stdlib.h>
#include <string.h>

static Override followed = {.mode = MODE_UNCHANGED};

/* A line that is not understood may have been meant to keep something off. So a file that has one
 * can switch things off, but nothing on. */
static Override stricter_only(const TypedOverride *typed) {
    Override override = followed;
    int mode = followed.mode == MODE_UNCHANGED ? settings.mode : followed.mode;
    if (typed->strictest_mode != MODE_UNCHANGED && typed->strictest_mode >= mode)
        override.mode = typed->strictest_mode;
    override.disabled |= typed->disable.known;
    return override;
}

/* The file is opened anew each time, so that neither NFS's attribute cache nor a ConfigMap's swap
 * of links can hide a change. */
static Override read_file(TextBuffer *complaint) {
    static const char unusable[] = "cannot be used, so the last state holds: ";
    char why[OVERRIDE_MESSAGE_BYTES];
    TextBuffer buffer = TEXT_BUFFER(why);
    char *text = override_text_load(settings.control, &buffer);
    if (!text) {
        text_append(complaint, "%s%s", unusable, why);
        return followed;
    }
    TypedOverride typed;
    control_text_scan(text_of(text), identity.job, &typed);
    free(text);
    if (override_text_complain(&typed, &buffer))
        text_append(complaint, "%s%s",
                    !typed.settings ? unusable
                    : typed.faults  ? "is not understood whole, so it can only switch things off: "
                                    : "is followed, but ",
                    why);
    return typed.faults || !typed.settings ? stricter_only(&typed)
                                           : override_text_understood(&typed);
}

static void announce(const Override *override) {
    char text[512];
    TextBuffer buffer = TEXT_BUFFER(text);
    override_print(override, "; ", &buffer);
    log_info("the control file now says %s", text);
    if (settings.ab.window)
        notes_add("the control file overrules both arms of the A/B test: %s", text);
}

/* The override is handed on before anything is logged, because writing a message can block. */
void control_poll(void) {
    static bool has_answered;
    static char last_complaint[OVERRIDE_MESSAGE_BYTES];
    char complaint[sizeof last_complaint];
    TextBuffer buffer = TEXT_BUFFER(complaint);
    Override override = read_file(&buffer);
    bool is_new = memcmp(&override, &followed, sizeof override) != 0;
    if (is_new || !has_answered)
        policy_layers_request(&override);
    followed = override;
    has_answered = true;

    if (is_new)
        announce(&override);
    if (complaint[0] && strcmp(complaint, last_complaint) != 0)
        log_warn("SHUNT_CONTROL=%s %s", settings.control, complaint);
    memcpy(last_complaint, complaint, buffer.length + 1);
}
