"""A ttnn program that knows nothing of Shunt. It makes the calls listed in a JSON file on a ring of
chips, and writes down for each whether ttnn built a program or had it cached, or else its error."""

import json
import sys
from pathlib import Path

import ttnn


def tensor(mesh, shape, dtype="bfloat16"):
    return ttnn.allocate_tensor_on_device(
        ttnn.Shape(shape), getattr(ttnn, dtype), ttnn.TILE_LAYOUT, mesh, ttnn.DRAM_MEMORY_CONFIG
    )


def make_config(fields):
    m, k, n, h, w, x, y = fields
    return ttnn.MinimalMatmulConfig(
        M_block_size=m,
        K_block_size=k,
        N_block_size=n,
        subblock_h=h,
        subblock_w=w,
        compute_with_storage_grid_size=ttnn.CoreCoord(x, y),
    )


def multiply(mesh, semaphores, call):
    m, k, n, dtype = call["m"], call["k"], call["n"], call.get("dtype", "bfloat16")
    batch = call.get("batch", 1)
    weight = tensor(mesh, [k, n], dtype)
    if call.get("plain"):
        return ttnn.experimental.minimal_matmul(tensor(mesh, [m, k], dtype), weight)
    options = {}
    if "config" in call:
        options["config"] = make_config(call["config"])
    if "bias" in call:
        options["bias_tensor"] = tensor(mesh, [1, n], call["bias"])
    if "output" in call:
        options["dtype"] = getattr(ttnn, call["output"])
    if call.get("addcmul"):
        options["scalar"] = 1.0
        options["addcmul_input_tensor1"] = tensor(mesh, [m, n])
        options["addcmul_input_tensor2"] = tensor(mesh, [1, n])
    links = call.get("links", 2)
    workers = call.get("workers", -(-mesh.compute_with_storage_grid_size().x // links))
    return ttnn.experimental.all_gather_minimal_matmul_async(
        tensor(mesh, [1, batch, m, k // mesh.get_num_devices()], dtype),
        weight,
        multi_device_global_semaphore=semaphores,
        topology=ttnn.Topology.Ring,
        cluster_axis=call.get("axis", 1),
        num_links=links,
        num_workers_per_link=workers,
        force_transpose=call.get("transposed", True),
        persistent_output_buffer=tensor(mesh, [1, batch, m, k], dtype),
        fuse_swiglu=bool(call.get("swiglu")),
        **options,
    )


def attempt(mesh, semaphores, call):
    programs = mesh.num_program_cache_entries()
    try:
        multiply(mesh, semaphores, call)
    except RuntimeError as error:
        return str(error).split("backtrace")[0]
    return "built" if mesh.num_program_cache_entries() > programs else "cached"


def main(chips, calls_file, results_file):
    ttnn.set_fabric_config(ttnn.FabricConfig.FABRIC_1D_RING)
    mesh = ttnn.open_mesh_device(ttnn.MeshShape(1, int(chips)))
    grid = mesh.compute_with_storage_grid_size()
    cores = ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(grid.x - 1, grid.y - 1))
    semaphores = [
        ttnn.create_global_semaphore(mesh, ttnn.CoreRangeSet({cores}), 0) for _ in range(2)
    ]
    calls = json.loads(Path(calls_file).read_text())
    Path(results_file).write_text(json.dumps([attempt(mesh, semaphores, call) for call in calls]))
    ttnn.close_mesh_device(mesh)


if __name__ == "__main__":
    main(*sys.argv[1:])
