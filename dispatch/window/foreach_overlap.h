/* Finds tensors that share bytes without being one tensor. They are views of one block, or an
 * output that has landed on memory which was freed in the same window. */
#pragma once

#include "dispatch/window/foreach_store.h"

/* Call this once, when the last launch is in. It sorts the tensors by address, and finds out from
 * which launch on each is dead. */
void foreach_sort(ForeachStore *store, const BlockCursor *cursor);

/* Returns the first launch that brings in a tensor which cannot be fused with an earlier one, by
 * their present uses, or else `end_launch`. */
int foreach_first_clash(const ForeachStore *store, int end_launch);
