/* The driver has private tables of functions, which NVIDIA's libraries fetch by an id. Nothing says
 * what those functions do. So a caller gets a copy of the table in which each one is a barrier,
 * unless it is listed here. tests/gpu/test_queue_oracle.py checks that the listed ones start no
 * work.
 *
 * The ids of the runtime's tables, and what they are for, are facts from the ZLUDA project. */
#include "dispatch/cuda/profiler.h"
#include "dispatch/queue/refusal.h"
#include "hooks/cuda/driver_roles.h"
#include "shim/symbols.h"
#include "shim/text.h"

#include <fnmatch.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_SLOTS = 1024,
    MOST_TABLES = 32
};

#define SLOT(index) (UINT64_C(1) << (index))
#define EVERY_SLOT UINT64_MAX

static const struct {
    char id[sizeof(CUuuid)];
    uint64_t harmless;
} known_tables[] = {
    /* Every runtime uses these for its own bookkeeping. It also checks the addresses of the first
     * two, and would not start with copies. */
    {"\x6b\xd5\xfb\x6c\x5b\xf4\xe7\x4a\x89\x87\xd9\x39\x12\xfd\x9d\xf9", EVERY_SLOT},
    {"\xd4\x08\x20\x55\xbd\xe6\x70\x4b\x8d\x34\xba\x12\x3c\x66\xe1\xf2", EVERY_SLOT},
    {"\x26\x3e\x88\x60\x7c\xd2\x61\x43\x92\xf6\xbb\xd5\x00\x6d\xfa\x7e", EVERY_SLOT},
    {"\x42\xd8\x5a\x81\x23\xf6\xcb\x47\x82\x98\xf6\xe7\x8a\x3a\xec\xdc", EVERY_SLOT},
    {"\xa0\x94\x79\x8c\x2e\x74\x2e\x74\x93\xf2\x08\x00\x20\x0c\x0a\x66", EVERY_SLOT},
    {"\xc6\x93\x33\x6e\x11\x21\xdf\x11\xa8\xc3\x68\xf3\x55\xd8\x95\x93", EVERY_SLOT},
    {"\xf8\xcf\xf9\x51\x21\x46\x8b\x4e\xb9\xe2\xfb\x46\x9e\x7c\x0d\xd9", EVERY_SLOT},
    /* cuBLAS asks this one about the context during every matmul. */
    {"\x21\x31\x8c\x60\x97\x14\x32\x48\x8c\xa6\x41\xff\x73\x24\xc8\xf2", SLOT(4)},
};

/* Through this table, a tool has the driver call it back from inside every function. */
static const char callbacks_id[sizeof(CUuuid)] =
    "\x2c\x8e\x0a\xd8\x07\x10\xab\x4e\x90\xdd\x54\x71\x9f\xe5\xf7\x4b";

static uint64_t harmless_slots(const CUuuid *id) {
    for (int i = 0; i < COUNT_OF(known_tables); i++)
        if (!memcmp(known_tables[i].id, id, sizeof *id))
            return known_tables[i].harmless;
    return 0;
}

/* Most tables start with their size in bytes. Some slots point to data. */
static void **copy_with_barriers(void *const *table, uint64_t harmless) {
    size_t slots = (uintptr_t)table[0] / sizeof *table;
    void **copy = slots && slots <= MOST_SLOTS ? malloc(slots * sizeof *table) : NULL;
    for (size_t i = 0; copy && i < slots; i++) {
        bool is_harmless = i < 64 && harmless & SLOT(i);
        copy[i] = is_harmless || !symbols_is_code(table[i])
                      ? table[i]
                      : driver_wrap(table[i], &driver_private_role, false);
    }
    return copy;
}

static void **copy_of(void *const *table, uint64_t harmless) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct {
        void *const *table;
        void **copy;
    } copies[MOST_TABLES];
    pthread_mutex_lock(&lock);
    int i = 0;
    while (i < MOST_TABLES && copies[i].table && copies[i].table != table)
        i++;
    if (i < MOST_TABLES && !copies[i].table) {
        copies[i].table = table;
        copies[i].copy = copy_with_barriers(table, harmless);
    }
    void **copy = i < MOST_TABLES ? copies[i].copy : NULL;
    pthread_mutex_unlock(&lock);
    return copy;
}

/* NVIDIA's tools call their tables from inside the job's calls, where a barrier has no place. They
 * only watch the job's work. */
static bool is_for_tool(const char *library) {
    if (!fnmatch("libcupti*", library, 0))
        return true;
    if (fnmatch("lib@(sanitizer-*|cuda-injection*|*Injection*)", library, FNM_EXTMATCH) != 0)
        return false;
    profiler_attach_tool();
    return true;
}

/* The parameters are (where to put the table, its id). */
CUresult driver_get_table(DriverCall *call) {
    void ***table = DRIVER_ARGUMENT(call, 0, void ***);
    const CUuuid *id = DRIVER_ARGUMENT(call, 1, const CUuuid *);
    CUresult result = driver_forward(call);
    if (result || !*table || harmless_slots(id) == EVERY_SLOT)
        return result;
    const char *library = symbols_file_name(call->caller);
    if (is_for_tool(library))
        return result;
    void **copy = memcmp(id, callbacks_id, sizeof *id) ? copy_of(*table, harmless_slots(id)) : NULL;
    if (copy)
        *table = copy;
    else
        queue_refuse("%s uses a private table of the driver's that Shunt cannot watch", library);
    return result;
}
