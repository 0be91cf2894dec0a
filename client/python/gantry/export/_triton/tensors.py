"""What a kernel's decorators are given for an array. They are written for PyTorch's tensors."""

import math
import sys
from typing import Any

from .._call import Array, described


class StandInTensor:
    """Answers for an Array what a heuristic or a pruner may ask of a tensor."""

    is_cuda = True

    def __init__(self, array: Array) -> None:
        import triton.language as tl

        self._array = array
        self.shape, self.ndim, self.itemsize = array.shape, len(array.shape), array.dtype.size
        # Code that compares with PyTorch's types has imported PyTorch.
        if torch := sys.modules.get("torch"):
            self.dtype = getattr(torch, array.dtype.long_name)
        else:
            spelled = array.dtype.triton if "float" in array.dtype.long_name else array.dtype.long_name
            self.dtype = tl.dtype("int1" if spelled == "bool" else spelled)

    def data_ptr(self) -> int:
        return self._array.offset

    def dim(self) -> int:
        return self.ndim

    def element_size(self) -> int:
        return self.itemsize

    def numel(self) -> int:
        return math.prod(self.shape)

    def size(self, axis: int | None = None) -> Any:
        return self.shape if axis is None else self.shape[axis]

    def stride(self, axis: int | None = None) -> Any:
        return self._array.strides if axis is None else self._array.strides[axis]

    def is_contiguous(self) -> bool:
        dense = Array(self._array.dtype.long_name, self.shape).strides
        return all(
            extent == 1 or a == b for extent, a, b in zip(self.shape, self.stride(), dense, strict=True)
        )


def for_decorators(value: Any) -> Any:
    """Gives a tensor as it is, a stand-in for any other array, and a Python number for a NumPy one."""
    if hasattr(value, "data_ptr"):
        return value
    value = described(value)
    return StandInTensor(value) if isinstance(value, Array) else value


def for_compiler(value: Any) -> Any:
    """Gives an Array for a tensor or its stand-in."""
    return value._array if isinstance(value, StandInTensor) else described(value)
