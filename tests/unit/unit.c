#include "tests/unit/unit.h"

#include <string.h>

uint64_t random_bits(void) {
    static uint64_t state = 0x2545f4914f6cdd1d;
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state;
}

int random_below(int limit) {
    return (int)((random_bits() >> 16) % (uint64_t)limit);
}

void random_order(int *order, int count) {
    for (int i = 0; i < count; i++) {
        int other = random_below(i + 1);
        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
}

void parse_op(const char *line, const Device *device, Op *op) {
    char error[512];
    TextBuffer buffer = TEXT_BUFFER(error);
    if (!op_parse(line, device, &buffer, op))
        fail_msg("%s: %s", line, error);
}

/* Newer compilers turn this check on, and it takes a new shadow stack at every switch between the
 * stand-in's fibers, until memory runs out. */
__attribute__((visibility("default"))) const char *__asan_default_options(void) {
    return "detect_stack_use_after_return=0";
}

void assert_refused(const char *line, const char *words) {
    Op op;
    char error[512];
    TextBuffer buffer = TEXT_BUFFER(error);
    assert_false(op_parse(line, devices, &buffer, &op));
    if (!strstr(error, words))
        fail_msg("%s: %s", line, error);
}
