/* A copy is the Launch, its attributes, the pointers to its arguments, their sizes, and then the
 * arguments themselves. */
#include "hooks/launch/launch.h"

#include <string.h>

/* A struct's size is a multiple of its alignment, and a tensor map's is 64 bytes. */
static size_t place_after(size_t end, size_t bytes, bool is_packed) {
    size_t alignment = is_packed || bytes % 64 == 0 ? 64 : bytes % 16 == 0 ? 16 : 8;
    return (end + alignment - 1) & ~(alignment - 1);
}

static size_t front_bytes(const Launch *launch) {
    return sizeof *launch + launch->attribute_count * sizeof *launch->attributes +
           (size_t)launch->parameter_count * (sizeof(void *) + sizeof(uint16_t));
}

size_t launch_copy_bytes(const Launch *launch) {
    size_t end = front_bytes(launch);
    for (int i = 0; i < launch->parameter_count; i++) {
        if (!launch->arguments || !launch->arguments[i])
            return 0;
        size_t bytes = launch->parameter_bytes[i];
        end = place_after(end, bytes, launch->is_packed) + bytes;
    }
    return end;
}

Launch *launch_copy(const Launch *launch, void *to) {
    Launch *copy = to;
    CUlaunchAttribute *attributes = (CUlaunchAttribute *)(copy + 1);
    void **arguments = (void **)(attributes + launch->attribute_count);
    uint16_t *sizes = (uint16_t *)(arguments + launch->parameter_count);
    *copy = *launch;
    copy->attributes = attributes;
    copy->arguments = arguments;
    copy->parameter_bytes = sizes;
    for (unsigned i = 0; i < launch->attribute_count; i++)
        attributes[i] = launch->attributes[i];
    size_t end = front_bytes(launch);
    for (int i = 0; i < launch->parameter_count; i++) {
        size_t bytes = sizes[i] = launch->parameter_bytes[i];
        size_t place = place_after(end, bytes, launch->is_packed);
        arguments[i] = memcpy((char *)to + place, launch->arguments[i], bytes);
        end = place + bytes;
    }
    return copy;
}
