/* cmocka, and seeded random numbers. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "rules/rules.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

/* Every run draws the same sequence. */
uint64_t random_bits(void);
int random_below(int limit);
void random_order(int *order, int count);

#define RANDOM_PICK(...)                                                                           \
    ((int[]){__VA_ARGS__}[random_below(sizeof((int[]){__VA_ARGS__}) / sizeof(int))])

/* Fails the test if the line does not parse. */
void parse_op(const char *line, const Device *device, Op *op);

/* Fails the test unless the line is refused, with an error that has these words. */
void assert_refused(const char *line, const char *words);
