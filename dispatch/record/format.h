/* What the writer of records and their readers agree on. docs/records.md lists the fields.
 * Within a version fields are only ever added, and a field that is absent is zero or empty. */
#pragma once

#define RECORD_FORMAT "shunt-record"
#define RECORD_PREFIX "shunt-"
#define RECORD_SUFFIX ".json"

enum {
    RECORD_VERSION = 1,
    RECORD_MAX_CHOSEN = 160, /* This limits the rows in "ops" that have a plan. */
    RECORD_MAX_DECLINED = 64,
    RECORD_MAX_KERNELS = 32,
    RECORD_MAX_CHAIN_ENDS = 32,
    RECORD_MAX_BYTES = 4 << 20,
};
