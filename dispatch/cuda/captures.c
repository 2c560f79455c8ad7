#include "dispatch/cuda/captures.h"

enum {
    MOST_PRIVATE = 64
};

static _Atomic uint64_t private_ids[MOST_PRIVATE];

/* This is the driver's id plus one, so that 0 is free to mean no capture. */
uint64_t capture_id(CUstream stream) {
    CUstreamCaptureStatus status;
    cuuint64_t id = 0;
    bool is_capturing =
        driver_load() &&
        !driver.cuStreamGetCaptureInfo(stream, &status, &id, NULL, NULL, NULL, NULL) &&
        status != CU_STREAM_CAPTURE_STATUS_NONE;
    return is_capturing ? id + 1 : 0;
}

static bool exchange(uint64_t old, uint64_t new) {
    for (int i = 0; i < MOST_PRIVATE; i++)
        if (atomic_compare_exchange_strong(&private_ids[i], &(uint64_t){old}, new))
            return true;
    return false;
}

void capture_set_private(uint64_t id) {
    exchange(0, id);
}

bool capture_forget(uint64_t id) {
    return id && exchange(id, 0);
}

bool capture_ask_editable(CUstream stream) {
    uint64_t id = capture_id(stream);
    for (int i = 0; id && i < MOST_PRIVATE; i++)
        if (private_ids[i] == id)
            return false;
    return id != 0;
}
