#pragma once

#include "dispatch/dispatch.h"
#include "dispatch/ttnn/abi.h"

/* Its call is a TtnnAgmmCall, whose arguments it changes. The hook then forwards either way. */
extern const Backend ttnn_backend;
