/* Tells builds of a library apart when it exports no version. */
#pragma once

#include "shim/text.h"

enum {
    BUILD_ID_TEXT_BYTES = 129
};

/* Appends, in hexadecimal, the GNU build id of the loaded object that holds `address`, if any. */
void build_id_print(const void *address, TextBuffer *out);
