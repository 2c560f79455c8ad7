// The stand-in _ttnn.so: makes one call into _ttnncpp.so, and prints what arrived there.
#include "tests/standin/ttnn/ttnn.h"

#include <cstdio>
#include <stdexcept>

using namespace ttnn;

struct Request {
    uint32_t plain, batch, m, k, n, arch, type, axis, own_config, swiglu, addcmul, fsdp;
};

static Seen call(const Request &request) {
    const uint32_t ring = request.plain ? 1 : 4;
    const distributed::MeshDevice mesh{int(request.arch), {2, ring}};
    auto tensor = [&](std::vector<uint32_t> sizes) {
        Tensor::State state{{sizes}, DataType(request.type), &mesh};
        return Tensor{0, std::make_shared<Tensor::State>(state)};
    };
    Tensor input = tensor({request.batch, request.m, request.k / ring});
    Tensor weight = tensor({request.k, request.n});
    Config config = request.own_config ? Config{{1, 2, 3, 1, 1, {5, 5}}} : std::nullopt;
    if (request.plain)
        return experimental::minimal_matmul(input, weight, {}, {}, config, {}, {}, {}, true);
    auto scalar = request.addcmul ? optional{1.0F} : std::nullopt;
    auto fsdp_axis = request.fsdp ? optional{0U} : std::nullopt;
    return all_gather_minimal_matmul_async(input, weight, {}, scalar, {}, {}, {}, config, {}, {},
                                           {}, {}, {}, {}, 2, request.axis, {}, true, 6, 48, 1, -1,
                                           fsdp_axis, {}, {}, {}, request.swiglu, {77});
}

extern "C" void ttnn_call(const Request *request) {
    try {
        for (size_t number : call(*request))
            printf("%zu ", number);
    } catch (const std::out_of_range &) {
        printf("caught");
    }
}
