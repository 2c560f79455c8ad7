#include "dispatch/notes.h"

#include "shim/log.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Notes noted;

static void set_text(char *field, size_t bytes, const char *text) {
    pthread_mutex_lock(&lock);
    snprintf(field, bytes, "%s", text);
    pthread_mutex_unlock(&lock);
}

void notes_set_device(const char *name) {
    set_text(noted.device, sizeof noted.device, name);
}

void notes_set_framework(const char *name_and_version) {
    set_text(noted.framework, sizeof noted.framework, name_and_version);
}

void notes_set_unqueued(const char *why) {
    set_text(noted.unqueued, sizeof noted.unqueued, why);
    log_info("launches are not queued: %s", why);
}

void notes_add(const char *format, ...) {
    char note[NOTE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(note, sizeof note, format, arguments);
    va_end(arguments);

    pthread_mutex_lock(&lock);
    bool is_new = true;
    for (int i = 0; is_new && i < noted.note_count; i++)
        is_new = strcmp(noted.notes[i], note) != 0;
    if (is_new && noted.note_count < MAX_NOTES)
        memcpy(noted.notes[noted.note_count++], note, sizeof note);
    pthread_mutex_unlock(&lock);
    if (is_new)
        log_warn("%s", note);
}

void notes_mark_irreproducible(const char *why) {
    pthread_mutex_lock(&lock);
    noted.irreproducible = true;
    pthread_mutex_unlock(&lock);
    notes_add("%s", why);
}

void notes_read(Notes *copy) {
    pthread_mutex_lock(&lock);
    *copy = noted;
    pthread_mutex_unlock(&lock);
}
