/* What an A/B test found, and how it is printed. */
#pragma once

#include "cli/ab/arm.h"
#include "cli/ab/pairs.h"

typedef struct {
    Pairs steps; /* The speed-up comes from these if there are any. */
    Pairs runs;  /* There are none if the arms took turns within one run. */
    RunFacts facts;
} Result;

void result_print_text(const Result *result, const Arm arms[2]);
void result_print_json(const Result *result, const Arm arms[2]);

/* Adds the result to the records of the job's latest run, for `shunt report`. */
void result_keep(const Result *result, const Arm arms[2], const Job *job);
