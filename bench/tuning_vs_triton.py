"""Times the tuning of one kernel by Gantry, against a running daemon, and by Triton's autotuner.

The kernel divides each row of a matrix by its root mean square, and both try the same 48 configurations. No
cache knows either kernel: Gantry's source gets a random comment, and Triton gets an empty cache folder. Each
side has compiled and run another kernel first, so the start of its compiler and its context is not counted.
"""

import argparse
import itertools
import os
import tempfile
import time
import uuid
from typing import Any

import gantry
import numpy as np
from numpy.typing import NDArray

COLUMNS = 4096
# A block takes ROWS rows, CHUNK elements at a time, with WARPS warps.
SETTINGS = {"ROWS": [1, 2, 4], "CHUNK": [256, 512, 1024, 2048], "WARPS": [1, 2, 4, 8]}
HOST_SETTINGS = {"ROWS": [1, 2], "CHUNK": [256], "WARPS": [1, 2]}
PARAMS = ["ptr<f32> y", "ptr<f32> x", "i32 columns", "const i32 ROWS", "const i32 CHUNK", "const i32 WARPS"]
CODE = """__global__ void normalize(float* y, const float* x, int columns) {
  __shared__ float sums[ROWS][WARPS];
  for (int row = 0; row < ROWS; ++row) {
    const int first = (blockIdx.x * ROWS + row) * columns + threadIdx.x;
    float sum = 0;
    for (int start = first; start < first + columns; start += CHUNK) {
#pragma unroll
      for (int i = 0; i < CHUNK; i += 32 * WARPS) sum += x[start + i] * x[start + i];
    }
    for (int step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
    if (threadIdx.x % 32 == 0) sums[row][threadIdx.x / 32] = sum;
    __syncthreads();
    sum = 0;
    for (int warp = 0; warp < WARPS; ++warp) sum += sums[row][warp];
    const float scale = rsqrtf(sum / columns);
    for (int start = first; start < first + columns; start += CHUNK) {
#pragma unroll
      for (int i = 0; i < CHUNK; i += 32 * WARPS) y[start + i] = x[start + i] * scale;
    }
  }
}"""

Matrix = NDArray[np.float32]


def check(y: Matrix, x: Matrix) -> None:
    if not np.allclose(y, x / np.sqrt((x * x).mean(axis=1, keepdims=True)), atol=1e-3):
        raise SystemExit("the rows are wrong")


def with_gantry(gpu: gantry.Client, values: Matrix, settings: dict[str, list[int]], folder: str) -> float:
    """Prints the figures, and gives the seconds of the first tuning."""
    first = gantry.Batch()
    first.launch(gpu.kernel("__global__ void first() {}", entry="first"))
    gpu.submit(first).wait()
    kernel = gpu.kernel(f"{CODE} // {uuid.uuid4()}", entry="normalize", params=PARAMS)
    x, y = gpu.array(values), gpu.buffer(values.shape, "f32")

    def build(batch: gantry.Batch, **chosen: int) -> None:
        grid, block = len(values) // chosen["ROWS"], 32 * chosen["WARPS"]
        batch.launch(kernel, y, x, COLUMNS, *chosen.values(), grid=grid, block=block)

    seconds = []
    for remeasure in (False, True, False):
        start = time.perf_counter()
        tuning = gpu.tune(settings, build, store_dir=folder, remeasure=remeasure)
        seconds.append(time.perf_counter() - start)
    if not tuning.from_store or any(candidate.error for candidate in tuning.candidates):
        raise SystemExit(f"the tuning is not clean: {tuning}")
    gpu.submit(tuning.best.batch).wait()
    check(y.read(), values)
    print(f"{seconds[0]:8.3f} s  Gantry compiles, checks and times {len(tuning.candidates)} candidates")
    print(f"{seconds[1]:8.3f} s  Gantry measures again, with the variants compiled")
    print(f"{seconds[2]:8.3f} s  Gantry takes the stored result, {tuning.best.settings}")
    return seconds[0]


def with_triton(values: Matrix, folder: str) -> float:
    """Prints the figures, and gives the seconds of the first tuning."""
    os.environ["TRITON_CACHE_DIR"] = folder
    import torch
    import triton
    import triton.language as tl

    # A kernel sees only the module's names.
    globals()["tl"] = tl

    def first(y: tl.tensor, x: tl.tensor, columns: tl.int32) -> None:
        tl.store(y, tl.load(x) + columns)

    def normalize(
        y: tl.tensor, x: tl.tensor, columns: tl.int32, rows: tl.constexpr, chunk: tl.constexpr
    ) -> None:
        at = (tl.program_id(0) * rows + tl.arange(0, rows))[:, None] * columns + tl.arange(0, chunk)[None, :]
        sums = tl.zeros((rows, chunk), tl.float32)
        for start in range(0, columns, chunk):
            part = tl.load(x + at + start)
            sums += part * part
        scale = tl.rsqrt(tl.sum(sums, axis=1) / columns)[:, None]
        for start in range(0, columns, chunk):
            tl.store(y + at + start, tl.load(x + at + start) * scale)

    def grid(chosen: dict[str, Any]) -> tuple[int]:
        return (len(values) // chosen["rows"],)

    x = torch.from_numpy(values).cuda()
    y = torch.zeros_like(x)
    launch_first = triton.jit(first)[(1,)]
    triton.testing.do_bench(lambda: launch_first(y, x, COLUMNS))
    configs = [
        triton.Config({"rows": rows, "chunk": chunk}, num_warps=warps)
        for rows, chunk, warps in itertools.product(*SETTINGS.values())
    ]
    compiled = triton.jit(normalize)
    seconds = []
    for _ in range(2):
        tuned = triton.autotune(configs, key=["columns"])(compiled)
        start = time.perf_counter()
        tuned[grid](y, x, COLUMNS)
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    check(y.cpu().numpy(), values)
    print(
        f"{seconds[0]:8.3f} s  Triton {triton.__version__} compiles and times {len(configs)} configurations"
    )
    print(f"{seconds[1]:8.3f} s  Triton measures again, compiled, and takes {tuned.best_config}")
    return seconds[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runtime-dir", default="")
    options = parser.parse_args()
    with gantry.connect(options.runtime_dir) as gpu, tempfile.TemporaryDirectory() as folder:
        print(gpu.device.name, flush=True)
        on_gpu = gpu.device.kind == "cuda"
        values = np.random.default_rng(1).standard_normal((1024 if on_gpu else 4, COLUMNS), np.float32)
        ours = with_gantry(gpu, values, SETTINGS if on_gpu else HOST_SETTINGS, f"{folder}/gantry")
        if on_gpu:
            print(
                f"{with_triton(values, f'{folder}/triton') / ours:8.2f}    Triton's first time over Gantry's"
            )


if __name__ == "__main__":
    main()
