#include "dispatch/settings/override_text.h"

#include "rules/rules.h"
#include "shim/files.h"
#include "shim/options.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

typedef enum {
    KEY_NONE = -1,
    KEY_MODE,
    KEY_DISABLE,
    KEY_ENABLE,
    KEY_COUNT
} Key;

static const char *const keys[KEY_COUNT] = {"mode", "disable", "enable"};
static const char *const variables[KEY_COUNT] = {"SHUNT_MODE", "SHUNT_DISABLE", "SHUNT_ENABLE"};
static const char *const shell_words[] = {"export", "declare", "x", "set", "setenv", "env"};

typedef struct {
    Text text;
    bool is_assigned; /* An equals sign or a colon follows the word. */
} Word;

/* A statement is a line, or a part of one between semicolons. */
typedef struct {
    Text text;
    Key key;          /* The next word is a value for this key. */
    bool needs_value; /* A mode must follow, or a known rule if the key had no equals sign. */
    bool has_mode;
    bool is_lost; /* A word was not understood, so all up to the next assignment are passed over. */
} Statement;

/* Settings are ASCII, so other bytes are a byte order mark, or an editor's spaces and quotes. */
static bool is_punctuation(char letter) {
    return letter <= ' ' || letter > '~' || strchr("=:+,\"'`{}[]()$&\\", letter);
}

static bool next_word(Text *rest, Word *word) {
    const char *end = rest->start + rest->length;
    const char *first = rest->start;
    while (first < end && (is_punctuation(*first) || *first == '-'))
        first++;
    const char *next = first;
    while (next < end && !is_punctuation(*next))
        next++;
    *word = (Word){{first, (size_t)(next - first)}};
    while (word->text.length > 1 && strchr(".!", first[word->text.length - 1]))
        word->text.length--;
    for (; next < end && is_punctuation(*next); next++)
        word->is_assigned |= *next == '=' || *next == ':';
    *rest = (Text){next, (size_t)(end - next)};
    return word->text.length;
}

static void add_fault(Statement *statement, TypedOverride *typed) {
    *statement = (Statement){statement->text, KEY_NONE, .is_lost = true};
    if (typed->faults++)
        return;
    TextBuffer fault = TEXT_BUFFER(typed->fault);
    Text quote = {statement->text.start, MIN(statement->text.length, OVERRIDE_LONGEST_QUOTE)};
    text_append(&fault, "\"%.*s\" is not valid. Valid: disable=RULES, enable=RULES, or a mode: ",
                TEXT_ARGS(quote));
    text_append_words(&fault, mode_names, MODE_COUNT);
    text_append(&fault, ", default");
}

static bool take_mode(Text word, Statement *statement, TypedOverride *typed) {
    char ignored[64];
    TextBuffer valid = TEXT_BUFFER(ignored);
    int mode = MODE_UNCHANGED;
    if (!text_equals(word, "default") &&
        !option_parse_word(word, mode_names, MODE_COUNT, &mode, &valid))
        return false;
    typed->gives_mode = true;
    typed->mode = mode;
    typed->settings++;
    if (mode != MODE_UNCHANGED)
        typed->strictest_mode =
            typed->strictest_mode == MODE_UNCHANGED ? mode : MAX(typed->strictest_mode, mode);
    bool is_second = statement->has_mode;
    *statement = (Statement){statement->text, KEY_NONE, .has_mode = true};
    return !is_second;
}

static bool find_rules(Text name, RuleSet *set) {
    char ignored[64];
    TextBuffer valid = TEXT_BUFFER(ignored);
    return rules_parse_set(name, &valid, set);
}

static bool take_rules(Text name, TypedRules *list) {
    RuleSet named;
    if (find_rules(name, &named)) {
        list->known |= named;
        list->says_none |= !named;
        return true;
    }
    TextBuffer unknown = {list->unknown, sizeof list->unknown, strlen(list->unknown)};
    bool fits = unknown.length + 1 + name.length < unknown.capacity;
    if (fits)
        text_append(&unknown, "%s%.*s", unknown.length ? "," : "", TEXT_ARGS(name));
    return fits;
}

/* "disable matmul" counts without an equals sign. A sentence that starts with "enable" must not. */
static Key key_of(Word word, const Statement *statement) {
    Key key =
        MAX(text_find(word.text, keys, KEY_COUNT), text_find(word.text, variables, KEY_COUNT));
    bool may_be_bare = key != KEY_ENABLE && statement->key != KEY_MODE && !statement->is_lost;
    return word.is_assigned || may_be_bare ? key : KEY_NONE;
}

static bool take_value(Text word, Statement *statement, TypedOverride *typed) {
    if (statement->key == KEY_MODE)
        return take_mode(word, statement, typed);
    RuleSet named;
    if (statement->needs_value && !find_rules(word, &named))
        return false;
    typed->settings += statement->needs_value;
    statement->needs_value = false;
    if (statement->key != KEY_NONE)
        return take_rules(word, statement->key == KEY_DISABLE ? &typed->disable : &typed->enable);
    return statement->is_lost || text_find(word, shell_words, COUNT_OF(shell_words)) >= 0 ||
           take_mode(word, statement, typed);
}

/* A list may go on over the following lines, as in YAML. Returns the key of one that is open. */
static Key scan_statement(Text text, Key open_list, TypedOverride *typed) {
    Statement statement = {text, KEY_NONE};
    Word word;
    RuleSet named;
    Text ahead = text;
    if (!next_word(&ahead, &word) || find_rules(word.text, &named))
        statement.key = open_list;
    while (next_word(&text, &word)) {
        Key key = key_of(word, &statement);
        if (key == KEY_NONE) {
            if (word.is_assigned || !take_value(word.text, &statement, typed))
                add_fault(&statement, typed);
            continue;
        }
        if (statement.needs_value)
            add_fault(&statement, typed);
        statement = (Statement){statement.text, key, key == KEY_MODE || !word.is_assigned};
        typed->settings += key != KEY_MODE && word.is_assigned;
    }
    if (statement.needs_value)
        add_fault(&statement, typed);
    return statement.key;
}

void override_text_scan_except(Text text, bool (*is_left_out)(Text line), TypedOverride *typed) {
    *typed = (TypedOverride){.mode = MODE_UNCHANGED, .strictest_mode = MODE_UNCHANGED};
    Key open_list = KEY_NONE;
    for (Text line; text_next(&text, "\r\n", &line);) {
        if (is_left_out && is_left_out(line)) {
            open_list = KEY_NONE;
            continue;
        }
        const char *comment = memchr(line.start, '#', line.length);
        if (comment)
            line.length = (size_t)(comment - line.start);
        for (Text statement; text_next(&line, ";", &statement);)
            open_list = scan_statement(statement, open_list, typed);
    }
}

void override_text_scan(Text text, TypedOverride *typed) {
    override_text_scan_except(text, NULL, typed);
}

char *override_text_load(const char *path, TextBuffer *error) {
    size_t size;
    char *text = files_read(path, OVERRIDE_FILE_MAX_BYTES, &size);
    if (!text) {
        if (errno == EFBIG)
            text_append(error, "it is over %d KiB", OVERRIDE_FILE_MAX_BYTES >> 10);
        else
            text_append(error, "%s", strerror(errno));
        return NULL;
    }
    /* A zero byte would hide the rest, and PowerShell writes one after each letter. */
    size_t kept = 0;
    for (size_t i = 0; i <= size; i++)
        if (text[i] || i == size)
            text[kept++] = text[i];
    return text;
}

Override override_text_understood(const TypedOverride *typed) {
    return (Override){typed->mode, typed->disable.known, typed->enable.known};
}

bool override_text_complain(const TypedOverride *typed, TextBuffer *complaint) {
    const char *unknown =
        typed->disable.unknown[0] ? typed->disable.unknown : typed->enable.unknown;
    RuleSet ignored;
    if (typed->faults) {
        text_append(complaint, "%s", typed->fault);
    } else if (!typed->settings && !*unknown) {
        text_append(complaint, "it holds no setting, such as mode=off");
    } else if (*unknown) {
        text_append(complaint, "this version has no rule \"%.*s\". Valid: ", OVERRIDE_LONGEST_QUOTE,
                    unknown);
        rules_parse_set(text_of(unknown), complaint, &ignored);
    }
    return typed->faults || !typed->settings || *unknown;
}

bool override_text_parse(Text text, TextBuffer *error, Override *override) {
    TypedOverride typed;
    override_text_scan(text, &typed);
    if (override_text_complain(&typed, error))
        return false;
    *override = (Override){typed.gives_mode ? typed.mode : override->mode,
                           override->disabled | typed.disable.known,
                           override->enabled | typed.enable.known};
    return true;
}
