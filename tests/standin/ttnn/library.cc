// The stand-in _ttnncpp.so.
#include "tests/standin/ttnn/ttnn.h"

namespace tt::tt_metal {
const uint32_t *ShapeBase::begin() const {
    return sizes.data();
}
const uint32_t *ShapeBase::end() const {
    return sizes.data() + sizes.size();
}
int distributed::MeshDevice::arch() const {
    return architecture;
}
xy_pair distributed::MeshDevice::compute_with_storage_grid_size() const {
    return {12, 10};
}
} // namespace tt::tt_metal

namespace ttnn {
int Tensor::storage_type() const {
    return state->mesh != nullptr;
}
bool Tensor::is_allocated() const {
    return true;
}
DataType Tensor::dtype() const {
    return state->type;
}
const ShapeBase &Tensor::logical_shape() const {
    return state->shape;
}
const distributed::MeshDevice *Tensor::device() const {
    return state->mesh;
}

uint32_t ccl::get_topological_dimension(const Tensor &tensor, const optional<uint32_t> &axis) {
    return tensor.device()->chips.at(axis.value());
}

static Seen with_config(Seen seen, const Config &config) {
    if (config)
        for (size_t field : Seen{config->grid.x, config->grid.y, config->m, config->k, config->n,
                                 config->h, config->w})
            seen.push_back(field);
    return seen;
}

Seen all_gather_minimal_matmul_async(
    const Tensor &input, const Tensor &, const optional<Tensor> &, optional<float>,
    const optional<Tensor> &, const optional<Tensor> &, Activation, const Config &config,
    const std::vector<GlobalSemaphore> &, Topology, const optional<MemoryConfig> &,
    optional<const DataType>, optional<ComputeKernelConfig>, const optional<Tensor> &, uint32_t,
    optional<uint32_t> axis, const optional<GlobalSemaphore> &, bool transpose, uint32_t workers,
    uint32_t buffers, int, int, optional<uint32_t>, const std::vector<GlobalSemaphore> &,
    const optional<Tensor> &, optional<Topology>, bool, const std::vector<uint32_t> &chunk_sizes) {
    ccl::get_topological_dimension(input, axis);
    return with_config({transpose, workers, buffers, chunk_sizes.at(0)}, config);
}

Seen experimental::minimal_matmul(const std::variant<Tensor, std::vector<Tensor>> &, const Tensor &,
                                  const optional<Tensor> &, Activation, const Config &config,
                                  const optional<MemoryConfig> &, optional<const DataType>,
                                  optional<ComputeKernelConfig>, bool swiglu) {
    return with_config({swiglu}, config);
}
} // namespace ttnn
