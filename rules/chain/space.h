/* Steps that are to run as one kernel must count their elements along the same axes. */
#pragma once

#include "rules/chain/graph.h"

/* Names one operand of one of a graph's steps. */
typedef struct {
    uint8_t step, operand;
} OperandName;

static inline bool space_is_rolled(const Graph *graph, OperandName name) {
    return step_is_rolled(&graph->node[name.step].step, name.operand);
}

/* Gives the two steps' spaces common axes under which these operands have equal strides, if there
 * are such axes. For example, a step that writes 24 elements in a row and one that reads them as
 * 4x6, transposed, both get the axes 4 and 6. */
void space_join(Graph *graph, OperandName a, OperandName b);

/* Returns true if the operands are in one space, where each element has the same bytes in both. */
bool space_same_bytes(const Graph *graph, OperandName a, OperandName b);
