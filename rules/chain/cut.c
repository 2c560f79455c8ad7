#include "rules/chain/cut.h"

static StepSet ready_steps(const Graph *graph, StepSet space, StepSet left) {
    StepSet ready = 0;
    FOR_STEPS(index, space & left)
    if (!(graph->node[index].after & left & ~ready))
        ready |= STEP_BIT(index);
    return ready;
}

/* A space that can run to its end goes first. If there is none, some space must be cut, and the one
 * with the fewest elements loses least. */
StepSet cut_next_group(const Graph *graph, StepSet left) {
    StepSet smallest = 0;
    for (StepSet unseen = left; unseen;) {
        const GraphNode *node = &graph->node[steps_first(unseen)];
        StepSet ready = ready_steps(graph, node->space, left);
        if (ready == (node->space & left))
            return ready;
        if (ready &&
            (!smallest || node->step.elements < graph->node[steps_last(smallest)].step.elements))
            smallest = ready;
        unseen &= ~node->space;
    }
    return smallest;
}

/* This is the cheapest way found to run the group's first so many steps. */
typedef struct {
    int64_t bytes;
    int pieces;
    StepSet last_piece;
} Way;

/* Tries each piece that starts at the first of the steps that are left after `way`. */
static void extend(const Graph *graph, StepSet left, int longest, int64_t launch_bytes, Way *way) {
    Draft draft = {0};
    int length = 0;
    FOR_STEPS(index, left) {
        draft_add(graph, index, &draft);
        if (++length > longest || draft.loads > CHAIN_MAX_INPUTS)
            return;
        int64_t bytes = way->bytes + draft.bytes + launch_bytes;
        if (bytes < way[length].bytes && (length == 1 || draft_is_legal(&draft)))
            way[length] = (Way){bytes, way->pieces + 1, draft.steps};
    }
}

int cut_group(const Graph *graph, StepSet group, int longest, const Device *device,
              StepSet pieces[GRAPH_MAX_STEPS]) {
    int count = steps_count(group);
    Way ways[GRAPH_MAX_STEPS + 1];
    for (int done = 0; done <= count; done++)
        ways[done] = (Way){done ? INT64_MAX : 0};
    StepSet left = group;
    for (int done = 0; done < count; done++, left &= left - 1)
        extend(graph, left, longest, CUT_LAUNCH_US * device->copy_bytes_per_us, &ways[done]);
    for (int done = count; done > 0; done -= steps_count(ways[done].last_piece))
        pieces[ways[done].pieces - 1] = ways[done].last_piece;
    return ways[count].pieces;
}
