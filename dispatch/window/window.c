#include "dispatch/window/window.h"

#include "dispatch/window/blocks.h"

#include <stdlib.h>

struct Window {
    CudaContext *context;
    BlockCursor cursor;
};

Window *window_create(CudaContext *context) {
    Window *window = malloc(sizeof *window);
    if (window)
        *window = (Window){context, {(uint8_t)context->ordinal}};
    return window;
}

void window_destroy(Window *window) {
    free(window);
}

void window_advance(Window *window, uint64_t mark) {
    blocks_advance(&window->cursor, mark);
}

bool window_holds(const Window *window) {
    (void)window;
    return false;
}

int64_t window_patience_ns(const Window *window) {
    (void)window;
    return 1000000;
}

CUresult window_flush(Window *window) {
    (void)window;
    return CUDA_SUCCESS;
}
