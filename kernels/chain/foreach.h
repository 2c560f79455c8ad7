/* The host and foreach.cu share these types. That file has a picture. */
#pragma once

#include "kernels/chain/program.h"

enum {
    FOREACH_THREADS = 128,
    FOREACH_QUADS = 4, /* A thread has this many quads. */
    /* A launch ends when one of its three tables is full. They keep its parameters near 8 KiB. */
    FOREACH_TABLE_ROWS = 96,
    FOREACH_TABLE_ADDRESSES = 640,
    FOREACH_TABLE_SCALARS = 192
};

/* A row is one tensor's turn at the program. */
typedef struct {
    uint32_t first_block;
    uint32_t elements;
    uint16_t scalars;  /* Its scalars start at this index. Rows with equal scalars share them. */
    uint16_t is_split; /* An output is not aligned to quads, so each access is of one element. */
} ForeachTableRow;

typedef struct {
    uint32_t rows;
    uint32_t inputs, operands; /* Each row has this many addresses, with its inputs' first. */
    uint32_t element_bytes;
    uint32_t broadcast; /* This has a bit for each input that is one element. */
    ChainProgram program;
    ForeachTableRow row[FOREACH_TABLE_ROWS];
    float scalar[FOREACH_TABLE_SCALARS];
    char *address[FOREACH_TABLE_ADDRESSES];
} ForeachParams;

#define FOREACH_KERNELS(X) X(foreach_rows)
