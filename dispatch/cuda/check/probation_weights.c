#include "dispatch/cuda/check/probation_weights.h"

#include "dispatch/cuda/check/noise.h"
#include "dispatch/cuda/host_pages.h"

enum {
    WEIGHT_BYTES = 64 << 10
};

_Alignas(4096) static char noise[(size_t)VENDOR_MAX_WEIGHTS * WEIGHT_BYTES];

static void make_noise(void) {
    noise_fill(noise, sizeof noise);
}

/* Returns the noise that stands in for a weight's address, and any other address unchanged. */
static const char *replace(const VendorPointers *pointers, const char *noises,
                           const void *address) {
    for (int i = 0; address && i < VENDOR_MAX_WEIGHTS; i++)
        if (pointers->weight[i].address == address)
            return noises + (size_t)i * WEIGHT_BYTES;
    return address;
}

static bool run_vendor(const void *context, const ElementRange *part) {
    (void)part;
    const Reweighted *reweighted = context;
    return reweighted->candidate.run_reweighted(reweighted->vendor_context,
                                                &reweighted->candidate.pointers);
}

Decline reweight(const Candidate *original, Reweighted *reweighted) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static HostPages pages = {noise, sizeof noise};
    const Work *work = original->works;
    bool has_channels = work->op.kind == OP_CHANNELS;
    int64_t length = has_channels ? work->op.channels.channels : work->op.norm.columns;
    if (length > WEIGHT_BYTES / (int64_t)sizeof(float))
        return DECLINE_PROBATION;
    pthread_once(&once, make_noise);
    const char *noises = cuda_host_pages(&pages);
    if (!noises)
        return DECLINE_DRIVER_ERROR;

    const VendorPointers *pointers = &original->pointers;
    *reweighted = (Reweighted){*original, *work, work->call.vendor.context};
    reweighted->candidate.works = &reweighted->work;
    for (int i = 0; i < VENDOR_MAX_WEIGHTS; i++)
        reweighted->candidate.pointers.weight[i].address =
            replace(pointers, noises, pointers->weight[i].address);
    CudaCall *call = &reweighted->work.call;
    call->vendor = (VendorCall){run_vendor, reweighted};
    const char **weight = has_channels ? &call->channels.weight : &call->norm.weight;
    const char **bias = has_channels ? &call->channels.bias : &call->norm.bias;
    *weight = replace(pointers, noises, *weight);
    *bias = replace(pointers, noises, *bias);
    return DECLINE_NONE;
}
