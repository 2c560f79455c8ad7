#include "dispatch/profile/families.h"

#include <string.h>

#define NAME(id, name, ...) name,
#define PARTS(id, name, ...) (const char *const[]){__VA_ARGS__, NULL},

const char *const family_names[FAMILY_COUNT] = {FAMILIES(NAME)};
static const char *const *const parts[FAMILY_COUNT] = {FAMILIES(PARTS)};

Family family_of(const char *kernel_name) {
    for (Family family = 0;; family++)
        for (const char *const *part = parts[family]; *part; part++)
            if (strstr(kernel_name, *part))
                return family;
}
