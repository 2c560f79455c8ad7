/* These are the reasons for which a call is forwarded to the vendor. Records store the name, so a
 * released name must keep its meaning. */
#pragma once

/* Each row holds an id, the name that records store, and the sentence that users read. */
#define DECLINES(X)                                                                                \
    X(NONE, "none", "the call was not declined")                                                   \
    X(NO_RULE, "no_rule", "no rule covers this kind of call")                                      \
    X(DISABLED, "disabled", "the rule that fits is disabled")                                      \
    X(NOT_EXACT, "not_exact", "the rule that fits changes rounding, and the mode is exact")        \
    X(UNMEASURED, "unmeasured",                                                                    \
      "the rule that fits was never measured on this hardware; SHUNT_ENABLE switches it on")       \
    X(OPT_IN, "opt_in", "SHUNT_ENABLE=matmul.small could speed this up, and change its rounding")  \
    X(STEPPED_ASIDE, "stepped_aside", "the rule that fits was being timed against stock, or lost") \
    X(TOO_SMALL, "too_small", "the call is too small to gain anything")                            \
    X(TOO_LARGE, "too_large", "the call is larger than the rule can index")                        \
    X(TYPES, "types", "the rule does not cover these element types")                               \
    X(OVERLAP, "overlap", "the output overlaps itself or part of an input")                        \
    X(NO_INNER_AXIS, "no_inner_axis", "an operand has no contiguous axis")                         \
    X(MANY_ORDERS, "many_orders", "more than one input is transposed")                             \
    X(SHORT_RUNS, "short_runs", "the contiguous runs are too short to move faster")                \
    X(NOT_TRANSPOSED, "not_transposed", "the copy leaves the contiguous axis in place, or H is 1") \
    X(DYNAMIC, "dynamic", "the rule needs every extent before it can plan")                        \
    X(ADVICE, "advice", "advice only: this vendor's operators take no tiling")                     \
    X(NO_K_BLOCK, "no_k_block", "a chip's share of K is not a whole number of 6, 7 or 8 tiles")    \
    X(NO_BLOCKS, "no_blocks", "no allowed block suits a core's share of M and N")                  \
    X(LINKS, "links", "the grid's cores cannot be shared among this many links")                   \
    X(OWN_CONFIG, "own_config", "the caller chose its own configuration")                          \
    X(OTHER_HARDWARE, "other_hardware", "Shunt has no description of this accelerator")            \
    X(OPERANDS, "operands", "the rules do not cover operands of this shape, format or placement")  \
    X(VENDOR_IS_FAST, "vendor_is_fast", "the vendor's kernel is already near the memory limit")    \
    X(MISALIGNED, "misaligned", "the rule needs operands that are aligned to whole vectors")       \
    X(MANY_PIECES, "many_pieces", "the copy has too many pieces to launch one by one")             \
    X(EXECUTOR, "executor", "the job may repeat or abandon the operator's executor")               \
    X(FRAMEWORK_VERSION, "framework_version",                                                      \
      "this kernel's parameters have not been checked in this version of the framework")           \
    X(UNKNOWN_LAYOUT, "unknown_layout", "the kernel's parameters do not have the known layout")    \
    X(PROBATION, "probation", "the kernel has not yet been shown to agree with its substitute")    \
    X(NO_EVIDENCE, "no_evidence",                                                                  \
      "the kernel's first calls, such as on zeros, could not show that its substitute is right")   \
    X(DISAGREED, "disagreed",                                                                      \
      "the kernel gave another result than its substitute when it was tried")                      \
    X(LAUNCH_ATTRIBUTES, "launch_attributes", "the launch has attributes that Shunt cannot keep")  \
    X(ARGUMENTS, "arguments", "the call is empty, invalid, or in a layout that no rule covers")    \
    X(ATTRIBUTES, "attributes",                                                                    \
      "the call has a math mode, attribute or epilogue that the rule cannot keep")                 \
    X(NO_GAIN, "no_gain", "no clear gain over the vendor's choice is expected")                    \
    X(SELF_TUNED, "self_tuned", "the caller chose the kernel itself")                              \
    X(NO_SPLIT, "no_split",                                                                        \
      "the caller forbids splitting K, and the rule would add in another order")                   \
    X(REPEATED_CAPTURE, "repeated_capture",                                                        \
      "the call goes into a graph that the job may edit, which needs the vendor's nodes")          \
    X(LIBRARY_VERSION, "library_version",                                                          \
      "the rule was not fitted to this version of the vendor's library")                           \
    X(LIBRARY_REFUSED, "library_refused", "the vendor's library has no kernel for the substitute") \
    X(NO_TILING, "no_tiling", "the vendor's library has no kernel with the planned tiling")        \
    X(NO_CONTEXT, "no_context", "the calling thread has no usable device context")                 \
    X(CAPTURING, "capturing", "the set-up that the rule needs cannot run during graph capture")    \
    X(NO_MEMORY, "no_memory", "too little device memory was free to take scratch")                 \
    X(SCRATCH_CAP, "scratch_cap", "the rule needs more scratch than SHUNT_SCRATCH allows")         \
    X(KERNELS_REFUSED, "kernels_refused", "the driver could not load Shunt's kernels")             \
    X(NO_TMA, "no_tma", "Shunt's kernels for this GPU lack TMA; try SHUNT_DISABLE=reduce.tma")     \
    X(DRIVER_ERROR, "driver_error", "the driver refused the substitute")

#define DECLINE_ID(id, name, sentence) DECLINE_##id,
typedef enum {
    DECLINES(DECLINE_ID) DECLINE_COUNT
} Decline;
#undef DECLINE_ID

extern const char *const decline_names[DECLINE_COUNT];
extern const char *const decline_sentences[DECLINE_COUNT];
