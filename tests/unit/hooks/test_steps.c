/* Checks what PyTorch's elementwise launches are decoded into, and which are declined. The launches
 * follow those of training steps under PyTorch 2.11, with the garbage in their unused bytes. */
#include "hooks/aten/family.h"
#include "tests/unit/floats.h"
#include "tests/unit/unit.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name;
    unsigned blocks;
    const char *parameters; /* Each is in hexadecimal, and a space follows it. */
} Traced;

#define VECTORIZED "_ZN2at6native29vectorized_elementwise_kernelILi"
#define ITERATOR "ERNS_18TensorIteratorBaseE"
#define COMPARE "ZZZNS0_49_GLOBAL__N__d2ba64fb_16_TensorCompare_cu_71e06f4e"
#define TWO_POINTERS "0000e02fcd7f00000000e023cd7f0000 "
#define THREE_POINTERS "000000ca567f0000000000a6577f00000000004c577f0000 "

static const Traced clamp = {
    VECTORIZED "4E" COMPARE "19launch_clamp_scalar" ITERATOR "N3c106ScalarES6_NS0_6detail11Clamp"
               "LimitsEENKUlvE_clEvENKUlvE5_clEvEUlfE_St5arrayIPcLm2EEEEviT0_T1_",
    1, "01000000 010000000000803f0000803f5a7f0000c05ed53b00000000 " TWO_POINTERS};
static const Traced relu_backward = {
    VECTORIZED
    "8ENS0_13BinaryFunctorIN3c108BFloat16ES4_S4_ZNS0_67_GLOBAL__N__06c19b41_28_Activation"
    "ThresholdKernel_cu_751192d7_1581121threshold_kernel_implIS4_EEvRNS_18TensorIterator"
    "BaseET_S9_EUlS4_S4_E_EESt5arrayIPcLm3EEEEviT0_T1_",
    24576, "00008001 000000000000000040e0745f00000000 " THREE_POINTERS};
static const Traced gelu = {VECTORIZED "8EZZZNS0_18GeluCUDAKernelImpl" ITERATOR
                                       "NS0_8GeluTypeEENKUlvE0_clEvENKUlvE2_clEvE"
                                       "UlN3c108BFloat16EE_St5arrayIPcLm2EEEEviT0_T1_",
                            98304, "00000006 00 " TWO_POINTERS};
static const Traced tanh_gelu_backward = {
    VECTORIZED "8EZZZNS0_26GeluBackwardCUDAKernelImpl" ITERATOR "NS0_8GeluTypeEENKUlvE_clEvENKUlvE2"
               "_clEvEUlN3c108BFloat16ES8_E_St5arrayIPcLm3EEEEviT0_T1_",
    65536, "00000004 07 " THREE_POINTERS};
static const Traced dropout_backward = {
    VECTORIZED "8EZNS0_43_GLOBAL__N__50f1b6c4_10_Dropout_cu_0e96ed3819masked_scale_kernelIbN3c108B"
               "Float16EfEEvRNS_6TensorERKS6_S9_T1_EUlS5_bE_St5arrayIPcLm3EEEEviT0_SA_",
    6144, "00006000 e4388e3fd27f00000066e7cccc7f0000 " THREE_POINTERS};
static const Traced cube = {
    VECTORIZED "4EZNS0_51_GLOBAL__N__b1108092_12_PowKernel_cu_751192d7_2139629pow_tensor_scalar_"
               "kernel_implIffEEvRNS_18TensorIteratorBaseET0_EUlfE0_St5arrayIPcLm2EEEEviS6_T1_",
    8, "00200000 f0e5f095567f0000 " TWO_POINTERS};
static const Traced is_minus_infinity = {VECTORIZED "4E" COMPARE "20isneginf_kernel_impl" ITERATOR
                                                    "ENKUlvE_clEvENKUlvE0_clEvEUlfE_St5"
                                                    "arrayIPcLm2EEEEviT0_T1_",
                                         49152, "00000003 07 " TWO_POINTERS};
static const Traced fill = {VECTORIZED
                            "8ENS0_11FillFunctorIN3c108BFloat16EEESt5arrayIPcLm1EEEEviT0_T1_",
                            131072, "00000008 c0bf 000000f0547f0000 "};
static const Traced addcmul = {
    VECTORIZED "4EZZZNS0_19addcmul_cuda_kernel" ITERATOR
               "RKN3c106ScalarEENKUlvE0_clEvENKUlvE5_clEvE"
               "UlfffE_St5arrayIPcLm4EEEEviT0_T1_",
    1, "00010000 0000803f5a7f0000c05ed53b00000000 000000f0547f0000" THREE_POINTERS};
static const Traced mixed_add = {
    "_ZN2at6native27unrolled_elementwise_kernelINS0_15CUDAFunctor_addIfEESt5arrayIPcLm3EELi4E23"
    "TrivialOffsetCalculatorILi2EjES7_ILi1EjENS0_6memory12LoadWithCastILi2EEENSA_13StoreWithCastI"
    "Li1EEEEEviT_T0_T2_T3_T4_T5_",
    12288, "00006000 0000803f " THREE_POINTERS "00 00 060f00000400000002000000 06449e4904000000 "};

static const TorchBuild traced_build = {TORCH_VERSION(2, 11), TORCH_VERSION(13, 0)};

/* A test changes a launch by replacing the first `from` in its name or parameters. */
typedef struct {
    const Traced *launch;
    const char *from, *to;
    TorchBuild build; /* If this is not set, the build is the traced one. */
} Change;

static char *changed(const char *text, const Change *change) {
    const char *found = change->from ? strstr(text, change->from) : NULL;
    char *copy;
    if (!found)
        return strdup(text);
    assert_true(asprintf(&copy, "%.*s%s%s", (int)(found - text), text, change->to,
                         found + strlen(change->from)) > 0);
    return copy;
}

/* Each parameter gets an allocation of its own, so that a read past its end is caught. */
static void read_parameters(const char *hex, KernelSignature *signature, void **arguments) {
    for (size_t digits; (digits = strcspn(hex, " ")); hex += digits + 1) {
        uint8_t *bytes = arguments[signature->parameter_count] = malloc(digits / 2);
        for (size_t i = 0; i < digits / 2; i++)
            bytes[i] = (uint8_t)strtoul((char[]){hex[2 * i], hex[2 * i + 1], 0}, NULL, 16);
        signature->parameter_bytes[signature->parameter_count++] = digits / 2;
    }
}

static Decline decode(const Change *change, Step *step) {
    char *name = changed(change->launch->name, change);
    char *parameters = changed(change->launch->parameters, change);
    assert_true(!change->from || strcmp(name, change->launch->name) != 0 ||
                strcmp(parameters, change->launch->parameters) != 0);
    KernelSignature signature = {.name = name};
    void *arguments[SIGNATURE_MAX_PARAMETERS] = {0};
    read_parameters(parameters, &signature, arguments);
    AtenKernel kernel;
    Launch launch = {
        .grid = {change->launch->blocks, 1, 1}, .block = {128, 1, 1}, .arguments = arguments};
    Decline decline =
        aten_match(&signature, change->build.version ? change->build : traced_build, &kernel);
    if (!decline)
        decline = kernel.family->decode_step(&kernel.traits, &launch, step);
    for (int i = 0; i < SIGNATURE_MAX_PARAMETERS; i++)
        free(arguments[i]);
    free(parameters);
    free(name);
    return decline;
}

/* Gives the step's line as a map, and then its scalars. */
static void describe(const Step *step, TextBuffer line) {
    Op op;
    CudaCall call;
    step_as_map(step, device_find("h100"), &op, &call);
    op_print(&op, &line);
    for (int i = 0; i < function_info[op.map.function].scalars; i++)
        text_append(&line, " %g", call.map.scalar[i]);
}

TEST(launches_become_the_steps_that_they_compute) {
    static const struct {
        Change change;
        const char *line;
    } cases[] = {
        {{&clamp}, "clamp shape=1 dtype=f32 -inf 1"},
        {{&clamp, " 01000000", " 00000000"}, "clamp shape=1 dtype=f32 1 inf"},
        {{&clamp, " 010000000000803f", " 02000000000000bf"}, "clamp shape=1 dtype=f32 -0.5 1"},
        {{&clamp, "UlvE5_", "UlvE10_"}, "clamp shape=1 dtype=f32 -inf 1"},
        {{&clamp, "Ulf", "UlNS5_4HalfE"}, "clamp shape=1 dtype=f16 -inf 1"},
        {{&clamp, .build = {TORCH_VERSION(2, 14)}}, "clamp_compare shape=1 dtype=f32 -inf 1"},
        {{&relu_backward, " 00000000", " 803f00c0"}, "threshold shape=25165824 dtype=bf16 1 -2"},
        {{&gelu}, "gelu shape=100663296 dtype=bf16"},
        {{&gelu, .build = {TORCH_VERSION(2, 15), TORCH_VERSION(13, 0)}},
         "gelu shape=100663296 dtype=bf16"},
        {{&gelu, .build = {TORCH_VERSION(2, 12), TORCH_VERSION(13, 2)}},
         "gelu_cu132 shape=100663296 dtype=bf16"},
        {{&tanh_gelu_backward}, "gelu_tanh_backward shape=67108864 dtype=bf16"},
        {{&dropout_backward}, "masked_scale shape=6291456 dtype=bf16 1.11111"},
        {{&addcmul}, "fma shape=256 dtype=f32"},
        {{&addcmul, "803f", "0040"}, "addcmul shape=256 dtype=f32 2"},
        {{&addcmul, .build = {TORCH_VERSION(2, 10)}}, "addcmul shape=256 dtype=f32 1"},
        {{&cube}, "cube shape=8192 dtype=f32"},
        {{&cube, "UlfE0_", "UlfE_"}, "square shape=8192 dtype=f32"},
        {{&is_minus_infinity}, "eq scalar=right shape=50331648 dtype=f32 -inf"},
        {{&fill}, "fill shape=134217728 dtype=bf16 -1.5"},
        {{&fill, "8BFloat16", "4Half"}, "fill shape=134217728 dtype=f16 -1.9375"},
        {{&mixed_add}, "add shape=6291456 dtype=f32 b_dtype=bf16 1"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Step step;
        char line[OP_LINE_BYTES];
        assert_string_equal(decline_names[decode(&cases[i].change, &step)], "none");
        describe(&step, TEXT_BUFFER(line));
        assert_string_equal(line + strlen("permute fn="), cases[i].line);
        assert_true(step_can_chain(&step));
    }
}

TEST(whatever_is_in_doubt_is_declined) {
    static const struct {
        Change change;
        Decline decline;
    } cases[] = {
        {{&clamp, "19launch_clamp", "22my_launch_clamp"}, DECLINE_NO_RULE},
        {{&clamp, "ZZZNS0_", "ZZZN4mine"}, DECLINE_NO_RULE},
        {{&clamp, "EUlfE_", "EUlfE0_"}, DECLINE_NO_RULE},
        {{&cube, "UlfE0_", "UlfE3_"}, DECLINE_NO_RULE},
        {{&gelu, "TypeEENKUlvE0_", "TypeEENKUlvE1_"}, DECLINE_NO_RULE},
        {{&clamp, "Ulf", "Uld"}, DECLINE_TYPES},
        {{&clamp, "Ulf", "Ulff"}, DECLINE_TYPES},
        {{&clamp, "Ulf", "UlS9_"}, DECLINE_TYPES},
        {{&gelu, "N3c108BFloat16E", "N3c107complexIN3c104HalfEEE"}, DECLINE_TYPES},
        {{&dropout_backward, "UlS5_b", "UlS5_h"}, DECLINE_TYPES},
        {{&dropout_backward, "16EfE", "16EN3c104HalfEE"}, DECLINE_TYPES},
        {{&relu_backward, "ES4_S4_Z", "ES4_fZ"}, DECLINE_TYPES},
        {{&mixed_add, " 060f", " 0661"}, DECLINE_TYPES},
        {{&mixed_add, " 060f", " 0606"}, DECLINE_UNKNOWN_LAYOUT},
        {{&clamp, " 01000000", " 03000000"}, DECLINE_UNKNOWN_LAYOUT},
        {{&cube, " f0e5", " 00000000f0e5"}, DECLINE_UNKNOWN_LAYOUT},
        {{&cube, "00200000 ", "01200000 "}, DECLINE_UNKNOWN_LAYOUT},
        {{&cube, "Lm2EEEEv", "Lm2EELb1EEEv"}, DECLINE_UNKNOWN_LAYOUT},
        {{&cube, .build = {TORCH_VERSION(2, 6)}}, DECLINE_UNKNOWN_LAYOUT},
        {{&cube, .build = {TORCH_VERSION(2, 17)}}, DECLINE_FRAMEWORK_VERSION},
        {{&gelu, .build = {TORCH_VERSION(2, 11)}}, DECLINE_FRAMEWORK_VERSION},
        {{&tanh_gelu_backward, .build = {TORCH_VERSION(2, 16), TORCH_VERSION(14, 0)}},
         DECLINE_FRAMEWORK_VERSION},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Step step;
        Decline decline = decode(&cases[i].change, &step);
        if (decline != cases[i].decline)
            fail_msg("case %d: %s", i, decline_names[decline]);
    }
}

TEST(probation_tells_apart_modes_types_and_scalars_that_could_hide_a_misreading) {
    static const Change changes[][4] = {
        {{&addcmul}, {&addcmul, "803f", "0000"}, {&addcmul, "803f", "0040"}},
        {{&clamp}, {&clamp, " 01", " 00"}, {&clamp, " 01", " 02"}, {&clamp, "803f", "0040"}},
        {{&mixed_add},
         {&mixed_add, " 060f", " 0605"},
         {&mixed_add, "803f", "0000"},
         {&mixed_add, "803f", "0040"}},
    };
    for (int kernel = 0; kernel < COUNT_OF(changes); kernel++) {
        bool seen[UINT8_MAX + 1] = {false};
        for (int i = 0; i < COUNT_OF(changes[0]) && changes[kernel][i].launch; i++) {
            Step step = {0};
            assert_int_equal(decode(&changes[kernel][i], &step), DECLINE_NONE);
            assert_false(seen[step.variant]);
            seen[step.variant] = true;
        }
    }
}

TEST(every_16_bit_scalar_is_held_with_its_value_sign_and_payload) {
    for (uint32_t bits = 0; bits <= UINT16_MAX; bits++) {
        uint16_t element = (uint16_t)bits;
        for (DType type = DTYPE_F16; type <= DTYPE_BF16; type++) {
            float held = function_hold(&element, type);
            uint32_t wide;
            memcpy(&wide, &held, sizeof wide);
            double value = load_float(&element, type);
            assert_int_equal(wide >> 31, bits >> 15);
            if (!isnan(value))
                assert_true(held == value);
            else if (type == DTYPE_F16)
                assert_int_equal(wide << 1, 0xff000000 | bits << 14);
            else
                assert_int_equal(wide, bits << 16);
        }
    }
}

TEST(every_function_has_a_line_of_its_own) {
    for (int function = 0; function < FUNCTION_COUNT; function++) {
        static const char *const sides[] = {"none", "left", "right"};
        char line[OP_LINE_BYTES];
        (void)snprintf(line, sizeof line, "permute fn=%s scalar=%s shape=8x8 dtype=f32",
                       function_info[function].name, sides[function_info[function].side]);
        Op op;
        parse_op(line, device_find("h100"), &op);
        assert_int_equal(op.map.function, function);
    }
    assert_refused("permute fn=tanh scalar=left shape=8 dtype=f32", "scalar");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(launches_become_the_steps_that_they_compute),
        cmocka_unit_test(whatever_is_in_doubt_is_declined),
        cmocka_unit_test(
            probation_tells_apart_modes_types_and_scalars_that_could_hide_a_misreading),
        cmocka_unit_test(every_16_bit_scalar_is_held_with_its_value_sign_and_payload),
        cmocka_unit_test(every_function_has_a_line_of_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
