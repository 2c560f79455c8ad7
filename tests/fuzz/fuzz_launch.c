/* Fuzzes PyTorch's decoders, and the rules behind them. The input is a Front, the kernel's name and
 * a zero, and then each parameter as a 16-bit size and its bytes. */
#include "hooks/aten/family.h"
#include "rules/chain/build.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

typedef struct {
    dim3 grid, block;
    TorchBuild build;
} Front;

/* Each parameter gets an allocation of its own, so that a read past its end is caught. */
static void read_parameters(const uint8_t *data, const uint8_t *end, KernelSignature *signature,
                            void **arguments) {
    for (uint16_t bytes; end - data >= 2 && signature->parameter_count < SIGNATURE_MAX_PARAMETERS;
         data += 2 + bytes) {
        memcpy(&bytes, data, sizeof bytes);
        if (!bytes || bytes > end - data - 2)
            return;
        arguments[signature->parameter_count] = memcpy(malloc(bytes), data + 2, bytes);
        signature->parameter_bytes[signature->parameter_count++] = bytes;
    }
}

/* Probation plans a launch's steps even if they are never run alone. */
static void plan_steps(const AtenKernel *kernel, const Launch *launch, const Device *device) {
    static Steps steps;
    if (aten_decode_steps(kernel, launch, &steps))
        return;
    for (int i = 0; i < steps.count; i++)
        if (!graph_takes(&steps.step[i]))
            return;
    kernel->family->list_pointers(&kernel->traits, launch, &(VendorPointers){0});
    Op op;
    op_init(&op, OP_CHAIN, device);
    chain_of_launch(steps.step, steps.count, &op.chain, &(ChainArguments){0});
    fuzz_plan(&op);
}

static void decode(const AtenKernel *kernel, const Launch *launch) {
    static ForeachStep list;
    if (kernel->family->decode_list)
        return (void)kernel->family->decode_list(&kernel->traits, launch, &list);
    Device device = *device_find("h100");
    device.min_bytes = 0;
    Op op;
    CudaCall call;
    plan_steps(kernel, launch, &device);
    if (kernel->family->list_bystander)
        kernel->family->list_bystander(launch, &(Bystander){0});
    if (aten_decode(kernel, launch, &device, &op, &call))
        return;
    kernel->family->list_pointers(&kernel->traits, launch, &(VendorPointers){0});
    if (op.kind != OP_CONCAT)
        return fuzz_plan(&op);
    for (int i = 0; i < op.concat.piece_count; i++) {
        Op piece;
        op_init(&piece, OP_MAP, &device);
        concat_make_piece(&op.concat, &call.concat, i, &piece.map, &(MapArguments){0});
        fuzz_plan(&piece);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Front front;
    const uint8_t *name = data + sizeof front;
    const uint8_t *zero = size > sizeof front ? memchr(name, 0, size - sizeof front) : NULL;
    if (!zero)
        return 0;
    memcpy(&front, data, sizeof front);
    void *arguments[SIGNATURE_MAX_PARAMETERS] = {0};
    char *own_name = strdup((const char *)name);
    KernelSignature signature = {.name = own_name};
    read_parameters(zero + 1, data + size, &signature, arguments);

    AtenKernel kernel;
    if (!aten_match(&signature, front.build, &kernel))
        decode(&kernel,
               &(Launch){.grid = front.grid, .block = front.block, .arguments = arguments});
    for (int i = 0; i < SIGNATURE_MAX_PARAMETERS; i++)
        free(arguments[i]);
    free(own_name);
    return 0;
}
