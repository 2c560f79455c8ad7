/* What the rules for sums and norms know about a device. A tile is the columns that one block adds
 * up, an item is one vector of them, and in a step each thread loads a few rows of its item. */
#pragma once

/* How one kind of kernel is spread over the GPU. */
typedef struct {
    int threads;         /* A block usually has this many. */
    int tile_items;      /* A tile usually has this many. */
    int wide_tile_items; /* It may grow to this many where the tiles still fill the GPU. */
    int sm_threads;      /* More threads on a multiprocessor would only add partial sums. */
    int max_steps;       /* Rows are split over more blocks if one would take more steps. */
} ReduceTuning;

/* The block that a log-softmax uses for rows of at least `min_row_bytes`. */
typedef struct {
    int min_row_bytes;
    int threads;
    int kept_bytes; /* This much of the row stays in shared memory. */
} SoftmaxBlock;

/* The coefficients of rules/reduce/cost.c. Those without a prefix describe Shunt's kernel. */
typedef struct {
    double vendor_start_us, start_us;   /* A sum of any size takes this long. */
    double vendor_thread_us, thread_us; /* A multiprocessor takes this long to start a thread. */
    /* This is a load's latency, divided by the number of loads that a thread has in flight. */
    double vendor_load_us, load_us;
    double vendor_finish_us; /* The vendor's last block takes this long for each partial sum. */
    double split_us;         /* Shunt takes this long to join its blocks' partial sums. */
    /* These scale losses that are shares of the time that a device copy would take. */
    double vendor_narrow_loss, last_wave_loss, uneven_loss;
    double least_speedup; /* A sum that is expected to gain less is left to the vendor. */
} SumCosts;

/* These are for sums that keep the vendor's order of addition. */
typedef struct {
    ReduceTuning tma, direct; /* A row of up to `wide_tile_items` is not cut into uneven tiles. */
    int partials_bytes;      /* A block of the second launch takes this much of the partial sums. */
    double one_launch_tiles; /* With so many tiles for each multiprocessor, none is split. */
    /* TMA pays only if these shares of the rows and lanes that it loads are of use. */
    double tma_row_fill, tma_lane_fill;

    /* Within these limits, the vendor's order is nearly as fast as any other. */
    int tile_bytes; /* A tile must be this wide. */
    /* A thread may take `few_steps`, and one more for each `step_bytes` of the whole sum. */
    int few_steps, step_bytes;
    int max_blocks; /* The vendor may have split the rows over this many. */
} OrderLimits;

/* These are for the gradients of a norm's weight and bias. */
typedef struct {
    int tile_columns;
    double wide_sm_blocks; /* Tiles are doubled if each multiprocessor still has so many blocks. */
    int sm_threads;        /* Blocks grow until a multiprocessor has this many threads. */

    /* The vendor's kernel has a block for every 32 columns. It is as fast as Shunt's from so many
     * columns on, for rows of over `wide_bytes`, and with fewer rows than this for each column. */
    int wide_columns, wide_misaligned_columns;
    int wide_bytes;
    int rows_per_column;
} AffineLimits;

typedef struct {
    int size_scale;     /* A sum or a norm must move this many times the device's `min_bytes`. */
    int tma_size_scale; /* To use TMA, a sum must move this many times `min_bytes`. */
    /* TMA pays only if a block takes at least this many steps, so that loading overlaps adding. */
    int tma_min_steps;
    /* With more steps, plain loads win. The second limit is for rows that straddle cache lines. */
    int tma_max_steps, tma_max_straddling_steps;
    int tma_stages; /* A block has this many steps' rows in shared memory at once. */
    int fold_bytes; /* Adjacent rows that are narrower are loaded several at a time. */
    ReduceTuning tma, direct, scalar; /* The last is for loads of 4 bytes or fewer. */
    OrderLimits order;
    AffineLimits affine;
    SoftmaxBlock softmax[3]; /* They are listed by rising row length. */

    SumCosts cost;
    /* A sum must be expected to gain this much before it gives up the vendor's order. */
    double reordering_speedup;
    /* The vendor is as fast on misaligned sums of under `short_rows` with `many_results` or more.
     */
    int short_rows, many_results;
    int store_sectors; /* A scattered store costs as much as loading this many sectors. */
    /* The vendor is as fast on a norm's input gradient in f32 whose rows have such a length. */
    struct {
        int from, below;
    } fast_backward_columns;
    int least_long_rows;  /* A norm of the longest rows that Shunt takes needs this many of them. */
    int across_sm_groups; /* A softmax down long columns aims at this many groups for each SM. */
    /* For its gradient, the next limit is halved and the one after it doubled. */
    int across_spread_length; /* Up to this length, a thread takes four misaligned columns. */
    int across_tile_bytes;    /* A block is doubled if its tile would be narrower than this. */
} ReduceLimits;
