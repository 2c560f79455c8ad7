#include "hooks/cuda/driver_roles.h"

CUresult driver_get_table(DriverCall *call) {
    return driver_forward(call);
}
