#include "dispatch/window/foreach_overlap.h"

#include "rules/tensor/arithmetic.h"

#include <limits.h>
#include <stdlib.h>

static int compare_addresses(const void *left, const void *right) {
    uintptr_t a = (uintptr_t)(*(HeldTensor *const *)left)->key.address;
    uintptr_t b = (uintptr_t)(*(HeldTensor *const *)right)->key.address;
    return (a > b) - (a < b);
}

/* Returns the end of the run of sorted tensors that start inside this one. */
static int overlap_end(const ForeachStore *store, int index) {
    uintptr_t end = (uintptr_t)foreach_tensor_end(store->sorted[index]);
    int other = index + 1;
    while (other < store->tensor_count && (uintptr_t)store->sorted[other]->key.address < end)
        other++;
    return other;
}

static void keep_alive_for(HeldTensor *tensor, const HeldTensor *view) {
    tensor->dead_from_launch = MAX(tensor->dead_from_launch, view->last_launch + 1);
}

void foreach_sort(ForeachStore *store, const BlockCursor *cursor) {
    for (int i = 0; i < store->tensor_count; i++) {
        HeldTensor *tensor = store->sorted[i] = &store->tensor[i];
        bool is_freed = tensor->found_at_mark != cursor->mark &&
                        blocks_is_freed(cursor, tensor->key.address, tensor->value);
        tensor->dead_from_launch = is_freed ? tensor->last_launch + 1 : INT_MAX;
    }
    qsort(store->sorted, (size_t)store->tensor_count, sizeof(HeldTensor *), compare_addresses);
    for (int i = 0; i < store->tensor_count; i++)
        for (int other = i + 1, end = overlap_end(store, i); other < end; other++)
            if (store->sorted[i]->value == store->sorted[other]->value) {
                keep_alive_for(store->sorted[i], store->sorted[other]);
                keep_alive_for(store->sorted[other], store->sorted[i]);
            }
}

/* Views of one value pass data to each other, so any write matters. Different values only take
 * turns at the memory, so a temporary that stays in registers is in nobody's way. */
static bool clash(const HeldTensor *first, const HeldTensor *second) {
    const TensorUse *a = &first->use;
    const TensorUse *b = &second->use;
    if (a->first_launch < 0 || b->first_launch < 0)
        return false;
    if (first->value == second->value)
        return a->is_written || b->is_written;
    return (a->is_stored && (b->is_stored || b->is_loaded)) || (b->is_stored && a->is_loaded);
}

int foreach_first_clash(const ForeachStore *store, int end_launch) {
    for (int i = 0; i < store->tensor_count; i++)
        for (int other = i + 1, end = overlap_end(store, i); other < end; other++) {
            const HeldTensor *a = store->sorted[i];
            const HeldTensor *b = store->sorted[other];
            if (clash(a, b))
                end_launch = MIN(end_launch, MAX(a->use.first_launch, b->use.first_launch));
        }
    return end_launch;
}
