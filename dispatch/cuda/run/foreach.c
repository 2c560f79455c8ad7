/* Packs a list's rows into as few launches as the kernel's tables allow. */
#include "dispatch/cuda/kernels.h"
#include "dispatch/cuda/run/run.h"
#include "rules/tensor/arithmetic.h"

#include <string.h>

typedef struct {
    const ChainOp *chain;
    uint32_t row_scalars; /* The chain takes this many scalars. */
    uint32_t scalars;     /* The table holds this many. */
    KernelLaunch launch;
    ForeachParams params;
} Table;

static void start_table(const ChainOp *chain, const ChainPlan *plan, Table *table) {
    *table = (Table){chain, .launch = plan->launch};
    for (int i = 0; i < chain->instructions; i++)
        table->row_scalars += function_info[chain->instruction[i].function].scalars;
    ForeachParams *params = &table->params;
    params->inputs = chain->inputs;
    params->operands = chain->inputs + chain->outputs;
    params->element_bytes = (uint32_t)dtype_bytes[chain->operand[CHAIN_FIRST_OUTPUT].type];
    for (int place = 0; place < chain->inputs; place++)
        params->broadcast |= (uint32_t)(chain->axis[0].stride[place] == 0) << place;
    params->program = plan->program;
}

static bool add_scalars(Table *table, const ChainArguments *arguments) {
    char *end = (char *)(table->params.scalar + table->scalars);
    size_t bytes = table->row_scalars * sizeof(float);
    if (table->scalars && memcmp(end - bytes, (const char *)arguments->scalar, bytes) == 0)
        return true;
    if (table->scalars + table->row_scalars > FOREACH_TABLE_SCALARS)
        return false;
    memcpy(end, arguments->scalar, bytes);
    table->scalars += table->row_scalars;
    return true;
}

/* Returns false if the table is full. */
static bool add_row(Table *table, const ForeachRow *row) {
    ForeachParams *params = &table->params;
    if (params->rows == FOREACH_TABLE_ROWS ||
        (params->rows + 1) * params->operands > FOREACH_TABLE_ADDRESSES ||
        !add_scalars(table, &row->arguments))
        return false;
    char **address = params->address + (size_t)params->rows * params->operands;
    uintptr_t output_bits = 0;
    CHAIN_FOR_OPERANDS (place, table->chain) {
        *address++ = row->arguments.base[place];
        output_bits |= place < CHAIN_FIRST_OUTPUT ? 0 : (uintptr_t)row->arguments.base[place];
    }
    params->row[params->rows++] =
        (ForeachTableRow){table->launch.blocks, (uint32_t)row->elements,
                          (uint16_t)(table->scalars - table->row_scalars),
                          (output_bits & (params->element_bytes * CHAIN_QUAD - 1)) != 0};
    int64_t block_elements = (int64_t)table->launch.threads * FOREACH_QUADS * CHAIN_QUAD;
    table->launch.blocks += (uint32_t)ceil_div(row->elements, block_elements);
    return true;
}

/* Only a broken context refuses a launch like one that it has just taken. But by then the call
 * cannot be forwarded, so such a launch gets a second try. */
static Decline launch_table(const CudaQueue *queue, const Table *table, bool has_begun) {
    Decline failure = cuda_launch(queue, &table->launch, &table->params);
    return failure && has_begun ? cuda_launch(queue, &table->launch, &table->params) : failure;
}

Decline cuda_run_foreach_list(const CudaQueue *queue, const ChainOp *chain, const ChainPlan *plan,
                              const ForeachList *list) {
    Table table;
    start_table(chain, plan, &table);
    for (const ForeachRow *row = list->first; row;) {
        table.params.rows = table.scalars = table.launch.blocks = 0;
        while (row && add_row(&table, row))
            row = row->next;
        Decline failure = launch_table(queue, &table, *list->has_begun);
        if (failure)
            return failure;
        *list->has_begun = true;
    }
    return DECLINE_NONE;
}

Decline cuda_run_foreach(const CudaCall *call, const Op *op, const Plan *plan) {
    ForeachRow row = {NULL, chain_elements(&op->chain), call->chain};
    ForeachList list = {&row, &(bool){false}};
    return cuda_run_foreach_list(&call->queue, &op->chain, &plan->chain, &list);
}
