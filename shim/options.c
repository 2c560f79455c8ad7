#include "shim/options.h"

#include "shim/log.h"

#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    MAX_OPTIONS = 32,
    LONGEST_QUOTE = 80
};

static const char prefix[] = "SHUNT_";

static bool apply(const Option *option, Text value, void *settings) {
    char valid[512];
    TextBuffer buffer = TEXT_BUFFER(valid);
    if (option->parse(value, (char *)settings + option->offset, &buffer))
        return true;
    value.length = MIN(value.length, LONGEST_QUOTE);
    log_warn("%s=\"%.*s\" is not valid, so Shunt stays off. Valid: %s", option->name,
             TEXT_ARGS(value), valid);
    return false;
}

bool options_read(const Option *options, int count, char *const *environment, void *settings) {
    const char *names[MAX_OPTIONS];
    for (int i = 0; i < count; i++) {
        names[i] = options[i].name;
        if (options[i].fallback)
            apply(&options[i], text_of(options[i].fallback), settings);
    }
    bool all_valid = true;
    for (; environment && *environment; environment++) {
        const char *equals = strchr(*environment, '=');
        if (!equals || !text_equals((Text){*environment, sizeof prefix - 1}, prefix))
            continue;
        Text name = {*environment, (size_t)(equals - *environment)};
        Text value = text_of(equals + 1);
        int index = text_find(name, names, count);
        if (index < 0)
            log_warn("%.*s is not an option and has no effect. Did you mean %s?", TEXT_ARGS(name),
                     names[text_nearest(name, names, count)]);
        else if (value.length)
            all_valid &= apply(&options[index], value, settings);
    }
    return all_valid;
}

bool option_parse_word(Text value, const char *const *words, int count, int *index,
                       TextBuffer *valid) {
    int found = text_find(value, words, count);
    if (found < 0)
        text_append_words(valid, words, count);
    else
        *index = found;
    return found >= 0;
}

bool option_parse_share(Text value, void *field, TextBuffer *valid) {
    text_append(valid, "a percentage such as 5%%, or a fraction from 0 to 1");
    double share;
    Text unit;
    if (!text_to_number(value, &share, &unit) || (unit.length && !text_equals(unit, "%")))
        return false;
    share /= unit.length ? 100 : 1;
    if (share <= 1)
        *(double *)field = share;
    return share <= 1;
}

bool option_parse_bytes(Text value, void *field, TextBuffer *valid) {
    text_append(valid, "a size in bytes, or with K, M or G, such as 256M");
    return text_to_bytes(value, field);
}

bool option_parse_path(Text value, void *field, TextBuffer *valid) {
    text_append(valid, "a path of under %d bytes", PATH_MAX);
    char directory[PATH_MAX] = "";
    if (value.start[0] != '/' && !getcwd(directory, sizeof directory))
        return false;
    if (strlen(directory) + 1 + value.length >= PATH_MAX)
        return false;
    TextBuffer path = text_buffer(field, PATH_MAX);
    text_append(&path, "%s%s%.*s", directory, directory[0] ? "/" : "", TEXT_ARGS(value));
    return true;
}
