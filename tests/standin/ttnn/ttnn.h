// A stand-in for ttnn, not ttnn: declarations with its mangled names and argument sizes, so that
// the C++ compiler lays out the calls which Shunt's hook reads.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

namespace tt {
struct xy_pair {
    size_t x, y;
};
namespace tt_fabric {
enum class Topology {
};
} // namespace tt_fabric
namespace tt_metal {
enum class DataType {
};
struct GlobalSemaphore {};
struct MemoryConfig {};
struct ShapeBase {
    std::vector<uint32_t> sizes;
    const uint32_t *begin() const;
    const uint32_t *end() const;
};
namespace distributed {
struct MeshDevice {
    int architecture;
    std::vector<uint32_t> chips;
    int arch() const;
    xy_pair compute_with_storage_grid_size() const;
};
} // namespace distributed
} // namespace tt_metal
} // namespace tt

namespace ttnn {
using std::optional;
using tt::tt_fabric::Topology;
using namespace tt::tt_metal;

struct Tensor {
    struct State {
        ShapeBase shape;
        DataType type;
        const distributed::MeshDevice *mesh;
    };
    uint64_t id;
    std::shared_ptr<State> state;
    int storage_type() const;
    bool is_allocated() const;
    DataType dtype() const;
    const ShapeBase &logical_shape() const;
    const distributed::MeshDevice *device() const;
};

struct ComputeKernelConfig {
#ifdef OTHER_BUILD // the names stay, and every later argument moves
    uint64_t added[3];
#endif
    uint32_t fields[3];
};

namespace operations::unary {
template <typename... Types> struct BasicUnaryWithParam { std::vector<float> parameters; };
} // namespace operations::unary
using Activation = optional<operations::unary::BasicUnaryWithParam<float>>;

namespace experimental::prim {
struct MinimalMatmulConfig {
    uint32_t m, k, n, h, w;
    tt::xy_pair grid;
#ifdef OTHER_BUILD
    uint64_t added;
#endif
};
} // namespace experimental::prim
using Config = optional<const experimental::prim::MinimalMatmulConfig>;

// Both return the arguments that reached them, as numbers.
using Seen = std::vector<size_t>;

Seen all_gather_minimal_matmul_async(
    const Tensor &input, const Tensor &weight, const optional<Tensor> &bias, optional<float> scalar,
    const optional<Tensor> &base, const optional<Tensor> &gate, Activation, const Config &config,
    const std::vector<GlobalSemaphore> &, Topology, const optional<MemoryConfig> &,
    optional<const DataType> type, optional<ComputeKernelConfig>, const optional<Tensor> &,
    uint32_t links, optional<uint32_t> axis, const optional<GlobalSemaphore> &, bool transpose,
    uint32_t workers, uint32_t buffers, int chunks, int dim, optional<uint32_t> fsdp_axis,
    const std::vector<GlobalSemaphore> &, const optional<Tensor> &, optional<Topology>, bool swiglu,
    const std::vector<uint32_t> &chunk_sizes);

namespace experimental {
Seen minimal_matmul(const std::variant<Tensor, std::vector<Tensor>> &input, const Tensor &weight,
                    const optional<Tensor> &, Activation, const Config &config,
                    const optional<MemoryConfig> &, optional<const DataType>,
                    optional<ComputeKernelConfig>, bool swiglu);
}

namespace ccl {
uint32_t get_topological_dimension(const Tensor &, const optional<uint32_t> &axis);
}
} // namespace ttnn
