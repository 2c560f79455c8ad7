#include "hooks/aten/types.h"

#include "shim/text.h"

#include <string.h>

enum {
    NO_CODE = -1
};

static const struct {
    const char *mangled;
    int code;
    DType type;
} types[] = {
    {"f", 6, DTYPE_F32},
    {"N3c108BFloat16E", 15, DTYPE_BF16},
    {"N3c104HalfE", 5, DTYPE_F16},
    {"d", 7, DTYPE_F64},
    {"b", 11, DTYPE_BOOL},
    {"h", 0, DTYPE_U8},
    {"a", 1, DTYPE_I8},
    {"s", 2, DTYPE_I16},
    {"i", 3, DTYPE_I32},
    {"l", 4, DTYPE_I64},
    {"N3c107complexIfEE", 9, DTYPE_C64},
    {"N3c107complexIdEE", 10, DTYPE_C128},
    {"t", NO_CODE, DTYPE_I16},
    {"j", NO_CODE, DTYPE_I32},
    {"m", NO_CODE, DTYPE_I64},
    /* Kernels that only move elements name them by their size. */
    {"NS0_10OpaqueTypeILi2EEE", NO_CODE, DTYPE_I16},
    {"NS0_10OpaqueTypeILi4EEE", NO_CODE, DTYPE_I32},
    {"NS0_10OpaqueTypeILi8EEE", NO_CODE, DTYPE_I64},
    {"NS0_10OpaqueTypeILi16EEE", NO_CODE, DTYPE_C128},
    {"N3c1011Float8_e5m2E", NO_CODE, DTYPE_FP8},
    {"N3c1013Float8_e4m3fnE", NO_CODE, DTYPE_FP8},
    {"N3c1014Float8_e8m0fnuE", NO_CODE, DTYPE_FP8},
    {"N3c1015Float8_e4m3fnuzE", NO_CODE, DTYPE_FP8},
    {"N3c1015Float8_e5m2fnuzE", NO_CODE, DTYPE_FP8},
};

static int find_type(const char *mangled) {
    for (int i = 0; i < COUNT_OF(types); i++)
        if (!strncmp(mangled, types[i].mangled, strlen(types[i].mangled)))
            return i;
    return -1;
}

bool aten_type_from_name(const char *mangled, DType *type) {
    int found = find_type(mangled);
    if (found >= 0)
        *type = types[found].type;
    return found >= 0;
}

const char *aten_after_type(const char *mangled) {
    int found = find_type(mangled);
    return found < 0 ? mangled : mangled + strlen(types[found].mangled);
}

bool aten_type_from_code(int8_t code, DType *type) {
    for (int i = 0; i < COUNT_OF(types) && code != NO_CODE; i++)
        if (types[i].code == code) {
            *type = types[i].type;
            return true;
        }
    return false;
}

bool aten_sizes_are_consistent(const AtenSizes *sizes, int64_t elements) {
    if (sizes->dims < 0 || sizes->dims > ATEN_MAX_DIMS)
        return false;
    int64_t product = 1;
    for (const Divider *size = sizes->size; size < sizes->size + sizes->dims; size++) {
        if (size->divisor < 1 || size->divisor > INT32_MAX ||
            __builtin_mul_overflow(product, size->divisor, &product))
            return false;
        Divider expected = divider_make(size->divisor);
        if (size->multiplier != expected.multiplier || size->shift != expected.shift)
            return false;
    }
    return product == elements;
}
