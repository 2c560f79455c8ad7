/* Asks CUPTI for every kernel, copy and memset that ran, and says whether the driver call that
 * caused it went through Shunt. It needs build/faults/watched.so in place of the library. */
#include <cupti.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_CALLS = 1 << 24,
    BUFFER_BYTES = 1 << 20
};

/* A runtime call shares its correlation id with every driver call that it makes. Of those, the one
 * of the highest rank answers for the id's activities. */
typedef enum {
    UNHOOKED,
    HOOKED,
    HOOKED_WORK,
    UNHOOKED_WORK
} Rank;

typedef struct {
    const char *function;
    Rank rank;
} Call;

static Call *calls;
static FILE *out;
static int (*is_in_hook)(void);
static _Thread_local uint32_t runtime_call;
static _Thread_local int driver_depth;

static void check(CUptiResult result) {
    if (result == CUPTI_SUCCESS)
        return;
    fprintf(stderr, "CUPTI failed with status %d\n", result);
    abort();
}

static bool starts_work(const char *function) {
    return strstr(function, "Launch") || strstr(function, "Memcpy") || strstr(function, "Memset");
}

static void note_call(uint32_t id, const char *function, bool hooked) {
    Rank rank = hooked ? HOOKED : UNHOOKED;
    if (starts_work(function))
        rank = hooked ? HOOKED_WORK : UNHOOKED_WORK;
    if (id < MAX_CALLS && rank >= calls[id].rank)
        calls[id] = (Call){function, rank};
}

static void on_call(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                    const void *data) {
    (void)unused, (void)id;
    const CUpti_CallbackData *call = data;
    bool enters = call->callbackSite == CUPTI_API_ENTER;
    if (domain == CUPTI_CB_DOMAIN_RUNTIME_API) {
        runtime_call = enters ? call->correlationId : 0;
        return;
    }
    driver_depth += enters ? 1 : -1;
    if (!enters || driver_depth > 1)
        return;
    bool hooked = is_in_hook();
    note_call(call->correlationId, call->functionName, hooked);
    if (runtime_call)
        note_call(runtime_call, call->functionName, hooked);
}

static void print_activity(const char *kind, uint32_t id, const char *name) {
    Call call = id < MAX_CALLS ? calls[id] : (Call){0};
    bool is_seen = call.rank == HOOKED || call.rank == HOOKED_WORK;
    fprintf(out, "%s %s %s %.100s\n", is_seen ? "seen" : "unseen", kind,
            call.function ? call.function : "-", name);
}

static void print_record(const CUpti_Activity *record) {
    const CUpti_ActivityKernel9 *kernel = (const void *)record;
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        print_activity("kernel", kernel->correlationId, kernel->name);
    else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
        print_activity("copy", ((const CUpti_ActivityMemcpy5 *)record)->correlationId, "");
    else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY2)
        print_activity("copy", ((const CUpti_ActivityMemcpyPtoP4 *)record)->correlationId, "");
    else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET)
        print_activity("memset", ((const CUpti_ActivityMemset4 *)record)->correlationId, "");
    else if (record->kind == CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API)
        print_activity("internal", ((const CUpti_ActivityAPI *)record)->correlationId, "");
}

static void give_buffer(uint8_t **buffer, size_t *bytes, size_t *most_records) {
    *buffer = malloc(BUFFER_BYTES);
    *bytes = BUFFER_BYTES;
    *most_records = 0;
}

static void take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t bytes,
                        size_t used) {
    (void)bytes;
    for (CUpti_Activity *record = NULL; !cuptiActivityGetNextRecord(buffer, used, &record);)
        print_record(record);
    size_t dropped;
    check(cuptiActivityGetNumDroppedRecords(context, stream, &dropped));
    if (dropped)
        fprintf(out, "unseen dropped %zu\n", dropped);
    free(buffer);
}

/* Call this before the process's first CUDA call. Each activity becomes a line of the file. */
void oracle_start(const char *path) {
    static const CUpti_ActivityKind kinds[] = {
        CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
        CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET, CUPTI_ACTIVITY_KIND_DRIVER};
    calls = calloc(MAX_CALLS, sizeof *calls);
    out = fopen(path, "w");
    is_in_hook = (int (*)(void))dlsym(RTLD_DEFAULT, "shunt_test_in_hook");
    if (!calls || !out || !is_in_hook)
        abort();
    CUpti_SubscriberHandle subscriber;
    check(cuptiSubscribe(&subscriber, on_call, NULL));
    check(cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API));
    check(cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API));
    check(cuptiActivityRegisterCallbacks(give_buffer, take_buffer));
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        check(cuptiActivityEnable(kinds[i]));
    /* A release that refuses this sends such records among the driver's. The kernel of an internal
     * launch has a record of its own in any case. */
    fprintf(stderr, "internal launches: %d\n",
            cuptiActivityEnable(CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API));
}

/* Writes what has run so far, and then the name under which the test will look for it. */
void oracle_end_part(const char *name) {
    check(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
    fprintf(out, "end %s\n", name);
    fflush(out);
}

/* Returns the driver's own function, through the C library's dlsym in place of Shunt's. */
void *oracle_unhooked(const char *name) {
    __typeof__(dlsym) *find = (__typeof__(dlsym) *)dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    return find(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), name);
}
