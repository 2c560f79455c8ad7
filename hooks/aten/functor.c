#include "hooks/aten/functor.h"

#include "hooks/aten/types.h"
#include "rules/tensor/arithmetic.h"

#include <math.h>
#include <string.h>

static bool is_named_by(const FunctorRow *row, const FunctorName *name, int version) {
    return strlen(row->name) == name->name.length &&
           !strncmp(row->name, name->name.start, name->name.length) &&
           row->wrapper == name->wrapper && version >= row->since &&
           (!row->until || version <= row->until);
}

static bool is_lambda_of(const FunctorRow *row, const FunctorName *name) {
    return (row->number == FUNCTOR_ANY_NUMBER || row->number == name->number) &&
           (!row->branch || row->branch == name->branch + 1);
}

/* Returns the type of the functor's inputs, masks apart. */
static DType own_type(const FunctorRow *row, const FunctorName *name) {
    if (name->wrapper)
        return name->wrapped.at[0];
    if (name->parameters.count)
        return name->parameters.at[row->function == FUNCTION_WHERE && name->parameters.count > 1];
    return name->templated.count == 1 ? name->templated.at[0] : DTYPE_COUNT;
}

static DType input_type(const FunctorRow *row, DType type, int input) {
    return row->has_float_factors && input ? DTYPE_F32
                                           : function_input_type(row->function, type, input);
}

/* Checks that every type in the name is the one that the function takes or gives in that place. */
static bool types_agree(const FunctorRow *row, DType type, const FunctorName *name) {
    Function function = row->function;
    if (name->wrapper && (name->wrapped.at[1] != type ||
                          name->wrapped.at[2] != function_result_type(function, type)))
        return false;
    const TypeList *parameters = &name->parameters;
    for (int input = 0; input < parameters->count; input++)
        if (parameters->at[input] != input_type(row, type, input))
            return false;
    return !parameters->count || parameters->count == function_info[function].inputs;
}

static DType result_type(const FunctorRow *row, DType type, const FunctorName *name) {
    if (!row->result)
        return function_result_type(row->function, type);
    DType result = name->templated.count == 2 ? name->templated.at[1] : DTYPE_COUNT;
    if (*row->result)
        aten_type_from_name(row->result, &result);
    return function_computes_with(result) ? result : DTYPE_COUNT;
}

static int member_bytes(Member member, DType type) {
    switch (member) {
    case MEMBER_EMPTY:
        return 1;
    case MEMBER_OWN_S:
    case MEMBER_OWN_T:
        return dtype_bytes[type];
    case MEMBER_HOST:
        return sizeof(void *);
    default:
        return sizeof(float);
    }
}

static void lay_out(Functor *functor, DType type) {
    int64_t end = 0;
    int alignment = 1;
    for (int i = 0; i < FUNCTOR_MAX_MEMBERS && functor->row->members[i]; i++) {
        int bytes = member_bytes(functor->row->members[i], type);
        functor->offset[i] = (uint8_t)round_up(end, bytes);
        end = functor->offset[i] + bytes;
        alignment = MAX(alignment, bytes);
    }
    functor->bytes = (uint8_t)round_up(MAX(end, 1), alignment);
}

static Decline check_row(const FunctorRow *row, const FunctorName *name, TorchBuild build) {
    if (!is_named_by(row, name, build.version))
        return DECLINE_NO_RULE;
    DType type = own_type(row, name);
    if (!(row->types >> type & 1) || !types_agree(row, type, name) ||
        result_type(row, type, name) == DTYPE_COUNT)
        return DECLINE_TYPES;
    if (!is_lambda_of(row, name))
        return DECLINE_NO_RULE;
    bool is_checked =
        build.cuda >= row->oldest_cuda && (!row->newest_cuda || build.cuda <= row->newest_cuda);
    return is_checked ? DECLINE_NONE : DECLINE_FRAMEWORK_VERSION;
}

static void take_row(const FunctorRow *row, const FunctorName *name, Functor *functor) {
    DType type = own_type(row, name);
    *functor = (Functor){.row = row,
                         .compute = row->result || row->has_float_factors ? DTYPE_F32 : type,
                         .operands = 1 + function_info[row->function].inputs,
                         .type = {result_type(row, type, name)}};
    for (int operand = 1; operand < functor->operands; operand++)
        functor->type[operand] = input_type(row, type, operand - 1);
    lay_out(functor, type);
}

Decline functor_recognise(const char *mangled, TorchBuild build, Functor *functor) {
    FunctorName name;
    if (!functor_name_read(mangled, &name))
        return DECLINE_NO_RULE;
    Decline reason = DECLINE_NO_RULE;
    for (const FunctorRow *row = functor_rows; row < functor_rows + functor_row_count; row++) {
        Decline decline = check_row(row, &name, build);
        if (!decline) {
            take_row(row, &name, functor);
            return DECLINE_NONE;
        }
        reason = decline == DECLINE_NO_RULE ? reason : decline;
    }
    return reason;
}

static bool choose_function(Choice choice, uint32_t mode, Formula *formula) {
    static const uint8_t equalities[2][2] = {{FUNCTION_EQUAL, FUNCTION_NOT_EQUAL},
                                             {FUNCTION_EQUAL_SCALAR, FUNCTION_NOT_EQUAL_SCALAR}};
    static const uint8_t orders[2][4] = {
        {FUNCTION_GREATER_EQUAL, FUNCTION_GREATER, FUNCTION_LESS_EQUAL, FUNCTION_LESS},
        {FUNCTION_GREATER_EQUAL_SCALAR, FUNCTION_GREATER_SCALAR, FUNCTION_LESS_EQUAL_SCALAR,
         FUNCTION_LESS_SCALAR}};
    int scalars = function_info[formula->function].scalars;
    float *scalar = formula->scalar;
    switch (choice) {
    case CHOICE_EQUALITY:
        formula->function = equalities[scalars][mode % 2];
        return mode < 2;
    case CHOICE_ORDER:
        formula->function = orders[scalars][mode % 4];
        return mode < 4;
    case CHOICE_LIMITS:
        scalar[1] = mode == 0 ? INFINITY : mode == 1 ? scalar[0] : scalar[1];
        scalar[0] = mode == 1 ? -INFINITY : scalar[0];
        return mode < 3;
    case CHOICE_FUSE_ONE:
        if (scalar[0] == 1)
            *formula = (Formula){FUNCTION_MULTIPLY_ADD, formula->compute};
        return true;
    default:
        return true;
    }
}

/* Probation tries a kernel apart for each set of operand types, and for each mode. It also tells
 * apart a scalar of 0, of 1 and of any other value, because the first two would hide a misreading
 * of what is done with it. The number grows with the output's distance from the functor's own
 * result type, so only the rarest casts make it too large. */
static int variant_of(const Functor *functor, uint32_t mode, const Step *step) {
    _Static_assert(DTYPE_F32 == 0 && DTYPE_F16 == 1 && DTYPE_BF16 == 2, "a bool is the fourth");
    int variant = 0;
    for (int operand = 0; operand < step->operands; operand++)
        variant =
            variant * 4 + (MIN(step->type[operand], 3) - MIN(functor->type[operand], 3) + 4) % 4;
    if (functor->row->members[0] == MEMBER_MODE)
        variant = variant * 4 + (int)(mode % 4);
    for (int i = 0; i < function_info[functor->row->function].scalars; i++)
        variant = variant * 3 + (step->formula.scalar[i] == 0) + 2 * (step->formula.scalar[i] == 1);
    return variant;
}

/* Returns the mode, or 0 if the functor has none. */
static uint32_t read_members(const Functor *functor, const char *bytes, Formula *formula) {
    uint32_t mode = 0;
    const FunctorRow *row = functor->row;
    *formula = (Formula){row->function, functor->compute, {row->scalar[0], row->scalar[1]}};
    for (int i = 0; i < FUNCTOR_MAX_MEMBERS; i++) {
        const char *at = bytes + functor->offset[i];
        Member member = row->members[i];
        if (member == MEMBER_MODE)
            memcpy(&mode, at, sizeof mode);
        else if (member == MEMBER_FLOAT_S || member == MEMBER_FLOAT_T)
            formula->scalar[member == MEMBER_FLOAT_T] = function_hold(at, DTYPE_F32);
        else if (member == MEMBER_OWN_S || member == MEMBER_OWN_T)
            formula->scalar[member == MEMBER_OWN_T] = function_hold(at, functor->compute);
    }
    return mode;
}

Decline functor_read(const Functor *functor, const char *bytes, const int8_t *codes, Step *step) {
    uint32_t mode = read_members(functor, bytes, &step->formula);
    step->operands = functor->operands;
    memcpy(step->type, functor->type, sizeof functor->type);
    for (int operand = 0; codes && operand < functor->operands; operand++) {
        DType type;
        if (!aten_type_from_code(codes[operand], &type))
            return DECLINE_TYPES;
        step->type[operand] = type;
    }
    int variant = variant_of(functor, mode, step);
    step->variant = (uint8_t)variant;
    if (!choose_function(functor->row->choice, mode, &step->formula))
        return DECLINE_UNKNOWN_LAYOUT;
    /* From PyTorch 2.13 on, `where` takes floats as integers of their size. */
    DType compute = step->formula.compute;
    if (step->formula.function == FUNCTION_WHERE && (compute == DTYPE_I16 || compute == DTYPE_I32))
        step_retype(step, compute == DTYPE_I16 ? DTYPE_BF16 : DTYPE_F32);
    return variant > UINT8_MAX ? DECLINE_TYPES : DECLINE_NONE;
}
