// The stand-in libopapi.so.
#include "tests/standin/cann/cann.h"

#include <algorithm>

enum {
    WORKSPACE_BYTES = 4096
};

// The index is aligned at its end, and an axis of size 1 is broadcast.
static float &at(const aclTensor *tensor, const Numbers &index) {
    int64_t offset = tensor->offset;
    size_t skipped = index.size() - tensor->size.size();
    for (size_t axis = 0; axis < tensor->size.size(); axis++)
        offset += tensor->size[axis] == 1 ? 0 : index[skipped + axis] * tensor->stride[axis];
    return static_cast<float *>(tensor->storage)[offset];
}

static void for_each_index(const Numbers &size, const std::function<void(const Numbers &)> &visit,
                           Numbers index = {}) {
    if (index.size() == size.size())
        return visit(index);
    int64_t extent = size[index.size()];
    for (index.push_back(0); index.back() < extent; index.back()++)
        for_each_index(size, visit, index);
}

static int32_t plan(aclOpExecutor executor, uint64_t *workspace, aclOpExecutor **planned) {
    *workspace = WORKSPACE_BYTES;
    *planned = new aclOpExecutor(executor);
    return OK;
}

static int32_t run(void *workspace, uint64_t bytes, aclOpExecutor *executor, void *stream) {
    if (!workspace || bytes != WORKSPACE_BYTES || !stream ||
        !std::all_of(executor->tensors.begin(), executor->tensors.end(), is_alive))
        return INVALID_PARAMETER;
    executor->run();
    delete executor;
    return OK;
}

static void multiply(const aclTensor *a, const aclTensor *b, const aclTensor *out) {
    for_each_index(out->size, [=](const Numbers &index) {
        Numbers in_a = index, in_b = index;
        float sum = 0;
        for (int64_t k = 0; k < a->size.back(); k++) {
            in_a.end()[-1] = in_b.end()[-2] = k;
            sum += at(a, in_a) * at(b, in_b);
        }
        at(out, index) = sum;
    });
}

static size_t axis_of(const aclTensor *tensor, int64_t named) {
    return named < 0 ? named + tensor->size.size() : named;
}

extern "C" {
int64_t standin_last_matmul[4]; // the output's first and last two sizes, and the math type
int64_t standin_most_rows = INT64_MAX;

int32_t aclnnMatmulGetWorkspaceSize(const aclTensor *a, const aclTensor *b, aclTensor *out,
                                    int8_t math, uint64_t *workspace, aclOpExecutor **executor) {
    if (!a || !b || !out || a->size.back() != b->size.end()[-2] ||
        out->size.end()[-2] > standin_most_rows)
        return INVALID_PARAMETER;
    Numbers seen = {out->size[0], out->size.end()[-2], out->size.back(), math};
    std::copy(seen.begin(), seen.end(), standin_last_matmul);
    return plan({{a, b, out}, [=] { multiply(a, b, out); }}, workspace, executor);
}

int32_t aclnnBatchMatMulGetWorkspaceSize(const aclTensor *a, const aclTensor *b, aclTensor *out,
                                         int8_t math, uint64_t *workspace,
                                         aclOpExecutor **executor) {
    if (a->size.size() != 3 || b->size.size() != 3 || out->size.size() != 3)
        return INVALID_PARAMETER;
    return aclnnMatmulGetWorkspaceSize(a, b, out, math, workspace, executor);
}

int32_t aclnnInplaceCopyGetWorkspaceSize(aclTensor *to, const aclTensor *from, uint64_t *workspace,
                                         aclOpExecutor **executor) {
    auto copy = [=](const Numbers &index) { at(to, index) = at(from, index); };
    return plan({{to, from}, [=] { for_each_index(to->size, copy); }}, workspace, executor);
}

int32_t aclnnPermuteGetWorkspaceSize(const aclTensor *from, const aclIntArray *dims, aclTensor *to,
                                     uint64_t *workspace, aclOpExecutor **executor) {
    auto move = [=](const Numbers &index) {
        Numbers permuted;
        for (int64_t named : dims->values)
            permuted.push_back(index[axis_of(from, named)]);
        at(to, permuted) = at(from, index);
    };
    return plan({{from, to}, [=] { for_each_index(from->size, move); }}, workspace, executor);
}

int32_t aclnnReduceSumGetWorkspaceSize(const aclTensor *from, const aclIntArray *dims, bool keep,
                                       int32_t type, aclTensor *to, uint64_t *workspace,
                                       aclOpExecutor **executor) {
    if (type != to->type)
        return INVALID_PARAMETER;
    auto add = [=](Numbers index) {
        float value = at(from, index);
        for (int64_t named : dims->values)
            index[axis_of(from, named)] = keep ? 0 : -1;
        index.erase(std::remove(index.begin(), index.end(), -1), index.end());
        at(to, index) += value;
    };
    auto sum = [=] {
        for_each_index(to->size, [=](const Numbers &index) { at(to, index) = 0; });
        for_each_index(from->size, add);
    };
    return plan({{from, to}, sum}, workspace, executor);
}

#define SECOND_PHASE(name)                                                                         \
    int32_t name(void *workspace, uint64_t bytes, aclOpExecutor *executor, void *stream) {         \
        return run(workspace, bytes, executor, stream);                                            \
    }
SECOND_PHASE(aclnnMatmul)
SECOND_PHASE(aclnnBatchMatMul)
SECOND_PHASE(aclnnInplaceCopy)
SECOND_PHASE(aclnnPermute)
SECOND_PHASE(aclnnReduceSum)
}
