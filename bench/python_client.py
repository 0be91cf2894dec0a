"""Times the Python client against a running daemon. Each figure includes the C++ library's own work."""

import argparse
import statistics
import time
from collections.abc import Callable

import gantry

CHAIN = 48
CODE = """__global__ void step(float* x, int n, float amount) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] += amount;
}"""
TILED = "__global__ void tiled(gantry::Tensor<float, 2> a, gantry::Tensor<float, 2> b, int n) {}"


def median_us(runs: int, timed: Callable[[], gantry.Ticket | None]) -> float:
    """A ticket is waited for off the clock."""
    samples = []
    for _ in range(runs):
        start = time.perf_counter_ns()
        ticket = timed()
        samples.append(time.perf_counter_ns() - start)
        if ticket is not None:
            ticket.wait()
    return statistics.median(samples) / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runtime-dir", default="")
    parser.add_argument("--runs", type=int, default=2000)
    options = parser.parse_args()
    gpu = gantry.connect(options.runtime_dir)
    step = gpu.kernel(CODE, entry="step", params=["ptr x", "i32 n", "f32 amount"])
    x = gpu.buffer(256, "f32")
    tiled = gpu.kernel(TILED, entry="tiled", params=["tensor<f32, 2> a", "tensor<f32, 2> b", "i32 n"])
    matrix = x.reshape(16, 16)
    batch = gantry.Batch()

    def build(launches: int) -> None:
        batch.clear()
        for _ in range(launches):
            batch.launch(step, x, 256, 1.0, grid=1, block=256)

    def build_with_tensors() -> None:
        batch.clear()
        for _ in range(CHAIN):
            batch.launch(tiled, matrix, matrix, 16, grid=(2, 2), block=(8, 8), hints={"n": 4}, pdl=True)

    def rebuild_and_submit() -> gantry.Ticket:
        build(1)
        return gpu.submit(batch)

    def show(what: str, timed: Callable[[], gantry.Ticket | None], per: int = 1) -> None:
        print(f"{median_us(options.runs, timed) / per:8.2f} us  {what}")

    print(gpu.device.name)
    show(f"launch(), in a batch of {CHAIN}", lambda: build(CHAIN), per=CHAIN)
    show("launch(), with two tensors, a hint and PDL", build_with_tensors, per=CHAIN)
    show("clear(), one launch() and submit()", rebuild_and_submit)
    for launches in (1, CHAIN):
        build(launches)
        gpu.prepare(batch).wait()
        show(f"submit(), of a reused batch of {launches}", lambda: gpu.submit(batch))
        show(f"submit() and wait(), of a reused batch of {launches}", lambda: gpu.submit(batch).wait())
    if set(x.read()) != {options.runs * (3 + 2 * CHAIN)}:
        raise SystemExit("the sums are wrong")


if __name__ == "__main__":
    main()
