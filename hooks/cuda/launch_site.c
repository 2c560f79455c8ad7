#include "hooks/cuda/launch_site.h"

#include "hooks/cuda/step_role.h"
#include "rules/tensor/arithmetic.h"
#include "shim/thread_cache.h"

#include <errno.h>

enum {
    MAX_SITES = 8192,
    MOST_BLOCKS_IN_Y_OR_Z = 65535
};

typedef struct {
    const void *handle;
    CudaContext *context;
    CUstream stream;
    size_t shared_bytes;
    dim3 block;
    uint16_t packed_bytes;
    bool is_from_runtime;
    bool is_queueable;
    uint32_t attribute[LAUNCH_MAX_ATTRIBUTES][4]; /* The key ends with those in use. */
} Key;

/* Returns -1 for an attribute that names an event or memory, or that limits the grid. */
static int value_bytes(const CUlaunchAttribute *attribute) {
    switch (attribute->id) {
    case CU_LAUNCH_ATTRIBUTE_IGNORE:
        return 0;
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
        return attribute->value.cooperative ? -1 : 0;
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP:
        return sizeof attribute->value.memSyncDomainMap;
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION:
        return sizeof attribute->value.clusterDim;
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
    case CU_LAUNCH_ATTRIBUTE_PRIORITY:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN:
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
    case CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING:
        return sizeof(int);
    default:
        return -1;
    }
}

/* A launch of PyTorch's that had no context would be forwarded, and round otherwise than the next.
 */
static CudaContext *context_for(const Launch *launch) {
    CudaContext *context = cuda_context_current();
    if (context)
        return context;
    int saved_errno = errno;
    TorchBuild build;
    if (launch->runtime && aten_library_at(launch->caller, &build) && launch_bind_context(launch))
        context = cuda_context_current();
    errno = saved_errno;
    return context;
}

/* Returns the key's length. Only its own thread can launch on a per-thread stream. */
static size_t make_key(const Launch *launch, Key *key) {
    unsigned count = launch->attribute_count;
    bool is_queueable = launch->stream != CU_STREAM_PER_THREAD && count <= LAUNCH_MAX_ATTRIBUTES &&
                        (!count || launch->attributes);
    for (unsigned i = 0; i < count && is_queueable; i++) {
        int bytes = value_bytes(&launch->attributes[i]);
        is_queueable = bytes >= 0;
        memset(key->attribute[i], 0, sizeof key->attribute[i]);
        key->attribute[i][0] = launch->attributes[i].id;
        memcpy(&key->attribute[i][1], &launch->attributes[i].value, (size_t)MAX(bytes, 0));
    }
    key->handle = launch->handle;
    key->context = context_for(launch);
    key->stream = launch->stream;
    key->shared_bytes = launch->shared_bytes;
    key->block = launch->block;
    key->packed_bytes = launch->is_packed ? launch->parameter_bytes[0] : 0;
    key->is_from_runtime = launch->runtime;
    key->is_queueable = is_queueable && key->context;
    return offsetof(Key, attribute) + (is_queueable ? count : 0) * sizeof *key->attribute;
}

/* A foreach kernel gives 65,536 elements to a block of 512 threads. */
static uint8_t vectors_per_thread(const KnownKernel *kernel) {
    if (!kernel->probation)
        return 0;
    const AtenFamily *family = kernel->aten.family;
    return family->decode_list
               ? 32
               : family->decode_step || family->decode_steps || family->list_bystander;
}

static _Thread_local ThreadCache sites;

__attribute__((noinline)) static LaunchSite *renew(LaunchSite *site, const Launch *launch,
                                                   const Key *key, size_t key_bytes) {
    int saved_errno = errno;
    KnownKernel *kernel = kernel_table_find(launch);
    if (kernel && !site)
        site = thread_cache_add(&sites, key, key_bytes, sizeof *site, MAX_SITES);
    if (kernel && site)
        *site = (LaunchSite){kernel,
                             key->context,
                             proofs_generation(kernel->subject),
                             kernel->subject,
                             kernel->probation != NULL,
                             kernel->probation && kernel->aten.family->decode,
                             vectors_per_thread(kernel),
                             step_role_of(kernel->name),
                             key->is_queueable && kernel->has_subject ? SITE_UNTRIED
                                                                      : SITE_NEVER_QUEUED};
    errno = saved_errno;
    return kernel ? site : NULL;
}

LaunchSite *launch_site_find(const Launch *launch) {
    Key key;
    size_t key_bytes = make_key(launch, &key);
    LaunchSite *site = thread_cache_find(&sites, &key, key_bytes);
    return site && site->generation == proofs_generation(site->subject)
               ? site
               : renew(site, launch, &key, key_bytes);
}

static bool is_multiple(unsigned blocks, unsigned unit, unsigned most) {
    return blocks && blocks <= most && (unit == 1 || blocks % unit == 0);
}

bool launch_site_covers(const LaunchSite *site, const Launch *launch) {
    return site->state == SITE_PROVED &&
           is_multiple(launch->grid.x, site->grid_unit.x, INT32_MAX) &&
           is_multiple(launch->grid.y, site->grid_unit.y, MOST_BLOCKS_IN_Y_OR_Z) &&
           is_multiple(launch->grid.z, site->grid_unit.z, MOST_BLOCKS_IN_Y_OR_Z);
}

/* The driver tells a kernel's last parameter only by an error, which a tool would report in the
 * job. Under a tool, only kernels whose names tell are queued. An error at the first parameter is
 * believed only if the launch gives none. */
static bool read_parameters(LaunchSite *site, const Launch *launch, CUfunction function) {
    if (launch->is_packed) {
        site->parameters = (ParameterSizes){1, {launch->parameter_bytes[0]}};
        return true;
    }
    int count = profiler_has_tool() ? site->kernel->promised_parameters : -1;
    KernelSignature signature;
    return (count < 0 || site->is_decoded) &&
           signature_read_handle(function, !launch->runtime || function != launch->handle,
                                 &signature) &&
           signature_read_sizes(&signature, count, &site->parameters) &&
           (site->parameters.count || !launch->arguments);
}

void launch_site_prove(LaunchSite *site, const Launch *launch, CUfunction function) {
    if (site->state == SITE_UNTRIED) {
        site->function = function;
        bool is_ready = function && cuda_context_owns(launch->stream) &&
                        read_parameters(site, launch, function) &&
                        (site->queue = queue_of(site->context));
        site->state = is_ready ? SITE_PROVED : SITE_NEVER_QUEUED;
    }
    site->grid_unit = (dim3){(unsigned)gcd(site->grid_unit.x, launch->grid.x),
                             (unsigned)gcd(site->grid_unit.y, launch->grid.y),
                             (unsigned)gcd(site->grid_unit.z, launch->grid.z)};
}
