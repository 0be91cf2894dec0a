"""Buffers, and their views."""

import math
import operator
from collections.abc import Sequence
from types import EllipsisType
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._elements import STORED, from_stored, to_stored, type_name
from ._values import invalid

Shape = SupportsIndex | Sequence[SupportsIndex]
Index = SupportsIndex | slice | EllipsisType


def to_shape(shape: Shape) -> tuple[int, ...]:
    return tuple(map(operator.index, np.array(shape, dtype=object).flat))


class Buffer(_native.View):
    """An array in the daemon, or a view of one. It is the argument for a pointer or a tensor.

    The memory is freed when no view, batch or mapped array refers to it.
    """

    __module__ = "gantry"
    __slots__ = ("_dtype", "_memory", "_offset", "_shape", "_strides")

    def __init__(
        self,
        memory: _native.Memory,
        offset: int,
        dtype: str,
        shape: Sequence[int],
        strides: Sequence[int] | None = None,
    ) -> None:
        if strides is None:
            strides = [math.prod(shape[i + 1 :]) for i in range(len(shape))]
        super().__init__(memory, offset, dtype, shape, strides)
        self._memory, self._offset, self._dtype = memory, offset, dtype
        self._shape, self._strides = tuple(shape), tuple(strides)

    @property
    def dtype(self) -> str:
        """As in a declaration, such as "f32"."""
        return self._dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def strides(self) -> tuple[int, ...]:
        """In elements."""
        return self._strides

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    @property
    def nbytes(self) -> int:
        return self.size * STORED[self._dtype].itemsize

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("a buffer with no dimensions has no length")
        return self._shape[0]

    def __repr__(self) -> str:
        return f"<gantry.Buffer {self._dtype}{list(self._shape)}{' host' if self._memory.host else ''}>"

    def read(self) -> NDArray[Any]:
        """Gives a copy, after the batches already submitted."""
        stored = STORED[self._dtype]
        span = np.empty(self._reach // stored.itemsize, stored)
        self._read(span)
        if self.contiguous:
            return from_stored(span.reshape(self._shape), self._dtype)
        strides = [stride * stored.itemsize for stride in self._strides]
        return from_stored(np.ndarray(self._shape, stored, span, strides=strides).copy(), self._dtype)

    def write(self, values: ArrayLike) -> None:
        """Takes values of the buffer's shape, after the batches already submitted."""
        stored = to_stored(values, self._dtype)
        if stored.shape != self._shape:
            raise invalid(f"values of shape {stored.shape} do not fit a buffer of shape {self._shape}")
        self._write(stored)

    def numpy(self) -> NDArray[Any]:
        """Gives a host buffer's own memory. Leave it alone while a batch uses it."""
        if not self._memory.host:
            raise TypeError("only a host buffer is a NumPy array; read() copies any buffer")
        if self._dtype == "bf16":
            raise TypeError("NumPy has no bf16; use read(), write(), or view('u16') for the bits")
        return np.asarray(self._export())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **options: Any) -> Any:
        """Maps the memory into this process. Nothing orders accesses to it with batches."""
        return self._export().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        device: tuple[int, int] = self._export().__dlpack_device__()
        return device

    def __getitem__(self, key: Index | tuple[Index, ...]) -> "Buffer":
        """Gives a view, as NumPy does for integers, slices that step forwards, and `...`."""
        keys = list(key) if isinstance(key, tuple) else [key]
        if not any(part is ... for part in keys):
            keys.append(...)
        if len(keys) - 1 > len(self._shape):
            raise IndexError(f"too many indices for a buffer of shape {self._shape}")
        rest = next(i for i, part in enumerate(keys) if part is ...)
        keys[rest : rest + 1] = [slice(None)] * (len(self._shape) - len(keys) + 1)

        first, shape, strides = 0, [], []
        for part, extent, stride in zip(keys, self._shape, self._strides, strict=True):
            if isinstance(part, slice):
                chosen = range(extent)[part]
                if chosen.step < 0:
                    raise IndexError("a buffer's slice cannot step backwards")
                first += chosen.start * stride
                shape.append(len(chosen))
                strides.append(stride * chosen.step if len(chosen) > 1 else stride)
            elif isinstance(part, bool) or not isinstance(part, SupportsIndex):
                raise TypeError(f"a buffer's index is an integer, a slice or one '...', not {part!r}")
            elif -extent <= (index := operator.index(part)) < extent:
                first += index % extent * stride
            else:
                raise IndexError(f"index {index} is outside a dimension of {extent}")
        offset = self._offset + first * STORED[self._dtype].itemsize
        return Buffer(self._memory, offset, self._dtype, shape, strides)

    def reshape(self, *shape: Shape) -> "Buffer":
        """Gives a view of a contiguous buffer. One extent may be -1."""
        extents = [extent for part in shape for extent in to_shape(part)]
        if extents.count(-1) == 1 and 0 not in extents:
            extents[extents.index(-1)] = self.size // -math.prod(extents)
        if math.prod(extents) != self.size or not self.contiguous:
            raise invalid(f"{self} with strides {self._strides} has no view of shape {tuple(extents)}")
        return Buffer(self._memory, self._offset, self._dtype, extents)

    def transpose(self, *axes: Shape) -> "Buffer":
        """Gives a view with its dimensions in that order, or reversed."""
        every = list(range(len(self._shape)))
        order = [every[axis] for part in axes for axis in to_shape(part)] or every[::-1]
        if sorted(order) != every:
            raise invalid(f"{order} is not an order of {len(every)} dimensions")
        shape, strides = [self._shape[i] for i in order], [self._strides[i] for i in order]
        return Buffer(self._memory, self._offset, self._dtype, shape, strides)

    @property
    def T(self) -> "Buffer":
        return self.transpose()

    def view(self, dtype: Any) -> "Buffer":
        """Gives the same bytes as another type. Another size changes the last dimension."""
        name = type_name(dtype)
        old, new = STORED[self._dtype].itemsize, STORED[name].itemsize
        if old == new:
            return Buffer(self._memory, self._offset, name, self._shape, self._strides)
        if not self.contiguous or not self._shape or self._shape[-1] * old % new or self._offset % new:
            raise invalid(f"a view as {name} needs contiguous, aligned rows of whole elements")
        return Buffer(self._memory, self._offset, name, (*self._shape[:-1], self._shape[-1] * old // new))
