"""Times the chain through the Python launchers that its arguments name, and prints one line for each."""

import sys
import time
from collections.abc import Callable
from typing import NamedTuple

LAUNCHES = 48
BLOCKS = 16
THREADS = 256
ELEMENTS = BLOCKS * THREADS
WARM_UP = 50
RUNS = 300


class Launcher(NamedTuple):
    """Each launch adds 1 to every element, and they start at 0."""

    launch: Callable[[], object]
    wait: Callable[[], object]
    values: Callable[[], list[float]]


def with_triton() -> Launcher:
    import torch
    import triton
    import triton.language as tl

    # A kernel sees only the module's names.
    globals()["tl"] = tl

    def step(x: tl.tensor, n: tl.int32, amount: tl.float32, width: tl.constexpr) -> None:
        i = tl.program_id(0) * width + tl.arange(0, width)
        tl.store(x + i, tl.load(x + i, mask=i < n) + amount, mask=i < n)

    x = torch.zeros(ELEMENTS, device="cuda")
    kernel = triton.jit(step)[(BLOCKS,)]
    wait = torch.cuda.current_stream().synchronize
    return Launcher(lambda: kernel(x, ELEMENTS, 1.0, THREADS), wait, x.tolist)


def with_cupy() -> Launcher:
    import cupy

    source = """extern "C" __global__ void step(float* x, int n, float amount) {
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < n) x[i] += amount;
    }"""
    kernel = cupy.RawKernel(source, "step")
    x = cupy.zeros(ELEMENTS, cupy.float32)
    call = ((BLOCKS,), (THREADS,), (x, cupy.int32(ELEMENTS), cupy.float32(1)))
    return Launcher(lambda: kernel(*call), cupy.cuda.get_current_stream().synchronize, x.tolist)


def with_torch() -> Launcher:
    import torch

    torch.set_grad_enabled(False)
    x = torch.zeros(ELEMENTS, device="cuda")
    return Launcher(lambda: x.add_(1.0), torch.cuda.current_stream().synchronize, x.tolist)


def time_chain(launcher: Launcher) -> str:
    """Gives the samples, and the median, p99, maximum and median to issue, in microseconds."""
    launch = launcher.launch
    issue: list[float] = []
    total: list[float] = []
    for _ in range(WARM_UP + RUNS):
        start = time.perf_counter()
        for _ in range(LAUNCHES):
            launch()
        issue.append((time.perf_counter() - start) * 1e6)
        launcher.wait()
        total.append((time.perf_counter() - start) * 1e6)
    if set(launcher.values()) != {LAUNCHES * (WARM_UP + RUNS)}:
        sys.exit("the chain's sums are wrong")
    issue, total = sorted(issue[WARM_UP:]), sorted(total[WARM_UP:])
    return f"{RUNS} {total[RUNS // 2]} {total[RUNS * 99 // 100]} {total[-1]} {issue[RUNS // 2]}"


def main() -> None:
    makers = {"triton": with_triton, "cupy": with_cupy, "torch": with_torch}
    for name in sys.argv[1:]:
        try:
            launcher = makers[name]()
        except ImportError as missing:
            print(f"python3 has no module {missing.name}", flush=True)
        else:
            print(f"python/{name} {time_chain(launcher)}", flush=True)


if __name__ == "__main__":
    main()
