/* The names follow the Itanium C++ ABI. These two are an add of bf16 and a lambda of two floats:
 *
 *   NS0_15CUDAFunctor_addIN3c108BFloat16EEE
 *   ZZZNS0_25tanh_backward_kernel_cudaERNS_18TensorIteratorBaseEENKUlvE0_clEvENKUlvE0_clEvEUlffE_
 *
 * "NS0_" opens a name in at::native, each word follows its length, "I" to "E" holds template
 * arguments, and "Ul" to "E" a lambda's parameters. The inner "NKUlvE0_" numbers the case of
 * AT_DISPATCH. That number changes between releases, so types are taken from the parameters. */
#include "hooks/aten/functor_name.h"

#include "hooks/aten/family.h"
#include "hooks/aten/types.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *at;
    DType repeated; /* A back reference among the element types stands for this type. */
} Reader;

static bool skip(Reader *reader, const char *text) {
    return aten_name_skip(&reader->at, text);
}

static bool read_word(Reader *reader, Text *word) {
    if (*reader->at < '1' || *reader->at > '9')
        return false;
    char *start;
    size_t length = strtoul(reader->at, &start, 10);
    if (strnlen(start, length) < length)
        return false;
    *word = (Text){start, length};
    reader->at = start + length;
    return true;
}

/* Skips a reference to an earlier part of the name, such as "S_" or "S1A_". */
static bool skip_back_reference(Reader *reader) {
    if (*reader->at != 'S')
        return false;
    const char *end =
        reader->at + 1 + strspn(reader->at + 1, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    reader->at = *end == '_' ? end + 1 : reader->at;
    return *end == '_';
}

/* A class is spelled out only where it first occurs. So if the rest of a name spells just one of
 * the classes that elements can have, every reference to an element's class means that one. */
static DType only_element_class(const char *mangled) {
    bool has_half = strstr(mangled, "4HalfE");
    bool has_bfloat16 = strstr(mangled, "8BFloat16E");
    if (has_half == has_bfloat16 || strstr(mangled, "complexI") || strstr(mangled, "Float8_"))
        return DTYPE_COUNT;
    return has_half ? DTYPE_F16 : DTYPE_BF16;
}

/* Reads one type. Returns DTYPE_COUNT, and may stop anywhere, if it is not known. */
static DType read_type(Reader *reader) {
    if (skip_back_reference(reader))
        return reader->repeated;
    /* After an earlier c10::Scalar, the namespace in "N3c104HalfE" is a back reference. */
    Reader inner = *reader;
    if (skip(&inner, "N") && skip_back_reference(&inner)) {
        *reader = inner;
        return skip(reader, "4HalfE")       ? DTYPE_F16
               : skip(reader, "8BFloat16E") ? DTYPE_BF16
                                            : DTYPE_COUNT;
    }
    DType type;
    if (!aten_type_from_name(reader->at, &type))
        return DTYPE_COUNT;
    reader->at = aten_after_type(reader->at);
    return type;
}

/* Reads types up to an "E". Types that do not fit, or that follow an unknown one, make the last
 * type unknown. */
static void read_types(Reader *reader, TypeList *types) {
    while (!skip(reader, "E")) {
        DType type = types->count < COUNT_OF(types->at) ? read_type(reader) : DTYPE_COUNT;
        types->count += types->count < COUNT_OF(types->at);
        types->at[types->count - 1] = type;
        if (type == DTYPE_COUNT)
            return;
    }
}

/* The first lambda of a function ends in "_", the second in "0_", and so on. */
static int read_lambda_number(Reader *reader) {
    if (skip(reader, "_"))
        return 0;
    bool is_digit = *reader->at >= '0' && *reader->at <= '9';
    return is_digit && reader->at[1] == '_' ? *reader->at - '0' + 1 : -1;
}

static bool read_lambda(Reader *reader, FunctorName *functor) {
    const char *own = strstr(reader->at, "EUl");
    if (!own)
        return false;
    Reader outer = {strstr(reader->at, "NKUlvE")};
    if (outer.at && outer.at < own && skip(&outer, "NKUlvE"))
        functor->branch = read_lambda_number(&outer);
    reader->at = own + strlen("EUl");
    read_types(reader, &functor->parameters);
    functor->number = read_lambda_number(reader);
    return functor->parameters.count > 0;
}

static void read_wrapper(Reader *reader, FunctorName *functor) {
    functor->wrapper = skip(reader, "NS0_13BinaryFunctorI")   ? WRAPPER_BOTH
                       : skip(reader, "NS0_13AUnaryFunctorI") ? WRAPPER_LEFT
                       : skip(reader, "NS0_13BUnaryFunctorI") ? WRAPPER_RIGHT
                                                              : WRAPPER_NONE;
    while (functor->wrapper && functor->wrapped.count < COUNT_OF(functor->wrapped.at))
        functor->wrapped.at[functor->wrapped.count++] = read_type(reader);
}

bool functor_name_read(const char *mangled, FunctorName *functor) {
    *functor = (FunctorName){0};
    Reader reader = {mangled, only_element_class(mangled)};
    read_wrapper(&reader, functor);
    bool is_lambda = *reader.at == 'Z';
    reader.at += strspn(reader.at, "Z");
    if (!skip(&reader, "NS0_") || !read_word(&reader, &functor->name))
        return false;
    /* Inner namespaces come before the name itself. */
    while (read_word(&reader, &functor->name))
        continue;
    if (skip(&reader, "I"))
        read_types(&reader, &functor->templated);
    return is_lambda ? read_lambda(&reader, functor) : functor->templated.count > 0;
}
