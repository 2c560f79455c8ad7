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
        int launches = steps_count(draft.steps & graph->firsts);
        if (launches > 1 && (launches > longest || draft.loads > CHAIN_MAX_INPUTS))
            return;
        int64_t bytes = way->bytes + draft.bytes + launch_bytes;
        if (bytes < way[++length].bytes &&
            (launches == 1 ? !draft.missing : draft_is_legal(&draft)))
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
        if (left & -left & graph->firsts)
            extend(graph, left, longest, CUT_LAUNCH_US * device->copy_bytes_per_us, &ways[done]);
    for (int done = count; done > 0; done -= steps_count(ways[done].last_piece))
        pieces[ways[done].pieces - 1] = ways[done].last_piece;
    return ways[count].pieces;
}

int64_t cut_all_bytes(const Graph *graph, const Device *device) {
    int64_t bytes = 0;
    for (StepSet left = graph_steps(graph); left;) {
        StepSet pieces[GRAPH_MAX_STEPS] = {0};
        StepSet group = cut_next_group(graph, left);
        int count = group & graph->bystanders
                        ? 0
                        : cut_group(graph, group, GRAPH_MAX_STEPS, device, pieces);
        for (int i = 0; i < count; i++)
            bytes += draft_of(graph, pieces[i]).bytes + CUT_LAUNCH_US * device->copy_bytes_per_us;
        left &= ~group;
    }
    return bytes;
}
