#include "rules/op/op.h"

#include <string.h>

typedef struct {
    size_t (*key_bytes)(const Op *);
    int64_t (*bytes_moved)(const Op *);
    void (*print)(const Op *, TextBuffer *);
    bool (*parse)(Fields *, Op *);
} KindRow;

#define WORD(id, word, prefix) word,
#define ROW(id, word, prefix)                                                                      \
    {prefix##_key_bytes, prefix##_bytes_moved, prefix##_print, prefix##_parse},

const char *const op_words[OP_KIND_COUNT] = {OP_KINDS(WORD)};
static const KindRow kinds[OP_KIND_COUNT] = {OP_KINDS(ROW)};

void op_init(Op *op, OpKind kind, const Device *device) {
    memset(op, 0, sizeof *op);
    op->kind = kind;
    op->device = device;
}

size_t op_key_bytes(const Op *op) {
    return kinds[op->kind].key_bytes(op);
}

int64_t op_bytes_moved(const Op *op) {
    return kinds[op->kind].bytes_moved(op);
}

bool op_is_small(const Op *op, int scale) {
    return op_bytes_moved(op) / scale < op->device->min_bytes;
}

void op_print(const Op *op, TextBuffer *line) {
    text_append(line, "%s", op_words[op->kind]);
    kinds[op->kind].print(op, line);
}

bool op_parse(const char *line, const Device *device, TextBuffer *error, Op *op) {
    Text rest = text_of(line);
    if (rest.length >= OP_LINE_BYTES) {
        text_append(error, "an op's line must be under %d bytes", OP_LINE_BYTES);
        return false;
    }
    Text word = rest;
    text_next(&rest, " \t", &word);
    int kind = text_find(word, op_words, OP_KIND_COUNT);
    if (kind < 0) {
        text_append(error, "\"%.*s\" is not an op. Valid: ", TEXT_ARGS(word));
        text_append_words(error, op_words, OP_KIND_COUNT);
        return false;
    }
    Fields fields;
    op_init(op, (OpKind)kind, device);
    return fields_split(rest, error, &fields) && kinds[kind].parse(&fields, op) &&
           fields_all_used(&fields);
}
