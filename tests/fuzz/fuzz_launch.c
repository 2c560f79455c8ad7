/* Fuzzes PyTorch's decoders, and the rules behind them. The input is the grid and the block, the
 * kernel's name and a zero, and then each parameter as a 16-bit size and its bytes. */
#include "hooks/aten/family.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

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

static void decode(const AtenKernel *kernel, const Launch *launch) {
    Device device = *device_find("h100");
    device.min_bytes = 0;
    Op op;
    CudaCall call;
    Step step;
    if (!aten_decode_step(kernel, launch, &step))
        step_as_map(&step, &device, &op, &call);
    else if (aten_decode(kernel, launch, &device, &op, &call))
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
    dim3 geometry[2];
    const uint8_t *name = data + sizeof geometry;
    const uint8_t *zero = size > sizeof geometry ? memchr(name, 0, size - sizeof geometry) : NULL;
    if (!zero)
        return 0;
    memcpy(geometry, data, sizeof geometry);
    void *arguments[SIGNATURE_MAX_PARAMETERS] = {0};
    char *own_name = strdup((const char *)name);
    KernelSignature signature = {.name = own_name};
    read_parameters(zero + 1, data + size, &signature, arguments);

    AtenKernel kernel;
    if (!aten_match(&signature, (TorchBuild){TORCH_VERSION(2, 11), TORCH_VERSION(13, 0)}, &kernel))
        decode(&kernel,
               &(Launch){.grid = geometry[0], .block = geometry[1], .arguments = arguments});
    for (int i = 0; i < SIGNATURE_MAX_PARAMETERS; i++)
        free(arguments[i]);
    free(own_name);
    return 0;
}
