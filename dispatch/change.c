#include "dispatch/change.h"

#include "rules/rules.h"
#include "shim/files.h"
#include "shim/options.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    LONGEST_QUOTE = 60
};

typedef enum {
    KEY_MODE,
    KEY_DISABLE,
    KEY_ENABLE,
    KEY_COUNT
} Key;

static const char *const keys[KEY_COUNT] = {"mode", "disable", "enable"};
static const char *const variables[KEY_COUNT] = {"SHUNT_MODE", "SHUNT_DISABLE", "SHUNT_ENABLE"};

static bool parse_mode(Text value, TextBuffer *valid, int *mode) {
    if (text_equals(value, "default")) {
        *mode = MODE_UNCHANGED;
        return true;
    }
    text_append(valid, "default, ");
    return option_parse_word(value, mode_names, MODE_COUNT, mode, valid);
}

/* Lists add up: a line appended to the file must not undo an earlier one. */
static bool parse_rules(Text value, TextBuffer *valid, bool named_before, RuleSet *set) {
    RuleSet named;
    if (!rules_parse_set(value, valid, &named))
        return false;
    *set = named_before ? *set | named : named;
    return true;
}

static bool parse_setting(Text setting, TextBuffer *valid, bool named[KEY_COUNT], Change *change) {
    Text rest = setting;
    Text name = setting;
    Text value = text_of("");
    text_next(&rest, "=:", &name);
    int key = MAX(text_find(name, keys, KEY_COUNT), text_find(name, variables, KEY_COUNT));
    if (name.length == setting.length)
        return parse_mode(setting, valid, &change->mode);
    if (key < 0) {
        text_append(valid, "mode=, disable=, enable=");
        return false;
    }
    Text beyond;
    if (text_next(&rest, "\"'", &value) && text_next(&rest, "\"'", &beyond)) {
        text_append(valid, "one value, with or without quotes");
        return false;
    }
    bool named_before = named[key];
    named[key] = true;
    if (key == KEY_MODE)
        return parse_mode(value, valid, &change->mode);
    return parse_rules(value, valid, named_before,
                       key == KEY_DISABLE ? &change->disabled : &change->enabled);
}

bool change_parse(Text text, TextBuffer *error, Change *change) {
    Change parsed = *change;
    bool named[KEY_COUNT] = {false};
    bool empty = true;
    for (Text line; text_next(&text, "\r\n", &line);) {
        const char *comment = memchr(line.start, '#', line.length);
        if (comment)
            line.length = (size_t)(comment - line.start);
        for (Text setting; text_next(&line, ";", &setting); empty = false) {
            char valid[512];
            TextBuffer buffer = TEXT_BUFFER(valid);
            if (parse_setting(setting, &buffer, named, &parsed))
                continue;
            setting.length = MIN(setting.length, LONGEST_QUOTE);
            text_append(error, "\"%.*s\" is not valid. Valid: %s", TEXT_ARGS(setting), valid);
            return false;
        }
    }
    if (empty)
        text_append(error, "it holds no setting, such as mode=off");
    else
        *change = parsed;
    return !empty;
}

bool change_read(const char *path, TextBuffer *error, Change *change) {
    size_t length;
    char *content = files_read(path, CHANGE_MAX_BYTES, &length);
    if (!content && errno == EFBIG)
        text_append(error, "it is over %d bytes", CHANGE_MAX_BYTES);
    else if (!content)
        text_append(error, "%s", strerror(errno));
    else if (strlen(content) != length)
        text_append(error, "it is not UTF-8 text");
    Change parsed = CHANGE_NONE;
    bool valid = content && strlen(content) == length &&
                 change_parse(text_without_mark(text_of(content)), error, &parsed);
    free(content);
    if (valid)
        *change = parsed;
    return valid;
}

static void print_rules(Key key, RuleSet set, const char *separator, TextBuffer *out) {
    if (set)
        text_append(out, "%s%s=", separator, keys[key]);
    rules_print_set(set, out);
}

void change_print(const Change *change, const char *separator, TextBuffer *out) {
    text_append(out, "%s=%s", keys[KEY_MODE], change_mode_name(change));
    print_rules(KEY_DISABLE, change->disabled, separator, out);
    print_rules(KEY_ENABLE, change->enabled, separator, out);
}

const char *change_mode_name(const Change *change) {
    return change->mode == MODE_UNCHANGED ? "default" : mode_names[change->mode];
}

Policy change_apply(const Change *change, Policy policy) {
    return (Policy){change->mode == MODE_UNCHANGED ? policy.mode : change->mode,
                    policy.disabled | change->disabled, policy.enabled | change->enabled};
}
