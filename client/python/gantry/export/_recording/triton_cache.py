"""Finds the PTX of kernels that Triton has compiled, as it does for torch.compile()."""

import sys
from pathlib import Path


def find_ptx(cubin: bytes, symbol: str) -> str | None:
    """Triton's cache keeps each cubin beside its PTX, under the kernel's name."""
    if "triton" not in sys.modules:
        return None
    for path in Path(sys.modules["triton"].knobs.cache.dir).glob(f"*/{symbol[:150]}.ptx"):
        twin = path.with_suffix(".cubin")
        if twin.exists() and twin.read_bytes() == cubin:
            return path.read_text()
    return None
