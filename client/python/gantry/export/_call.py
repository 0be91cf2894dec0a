"""Example calls, from which an exporter learns a kernel's types and what to specialize on."""

import inspect
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple


class ExportError(ValueError):
    """The network cannot be exported, or the kernel cannot for these calls."""


class ElementType(NamedTuple):
    name: str
    size: int
    long_name: str  # As NumPy, PyTorch and cuTile have it.
    triton: str


ELEMENT_TYPES = (
    *(ElementType(f"i{bits}", bits // 8, f"int{bits}", f"i{bits}") for bits in (8, 16, 32, 64)),
    *(ElementType(f"u{bits}", bits // 8, f"uint{bits}", f"u{bits}") for bits in (8, 16, 32, 64)),
    *(ElementType(f"f{bits}", bits // 8, f"float{bits}", f"fp{bits}") for bits in (16, 32, 64)),
    ElementType("bf16", 2, "bfloat16", "bf16"),
    ElementType("bool", 1, "bool", "u1"),
    # Gantry has no 8-bit floats, so it takes these as bytes.
    ElementType("u8", 1, "float8_e4m3fn", "fp8e4nv"),
    ElementType("u8", 1, "float8_e5m2", "fp8e5"),
)


def element_type(dtype: object) -> ElementType:
    name = str(dtype).rpartition(".")[2]
    for known in ELEMENT_TYPES:
        if name in (known.name, known.long_name, known.triton):
            return known
    raise ExportError(f"unknown element type '{dtype}'; use one such as f32, f16, bf16 or i32")


@dataclass(frozen=True, init=False)
class Array:
    """Stands for an array in a call. Strides count elements, and `offset` the bytes into a buffer."""

    dtype: ElementType
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int

    def __init__(
        self, dtype: object, shape: Sequence[int], strides: Sequence[int] | None = None, offset: int = 0
    ) -> None:
        if strides is None:
            strides = [math.prod(shape[i + 1 :]) for i in range(len(shape))]
        if len(strides) != len(shape) or any(value < 0 for value in (*shape, *strides)):
            raise ExportError(
                f"shape {shape} and strides {strides} must be as long as each other, and not negative"
            )
        object.__setattr__(self, "dtype", element_type(dtype))
        object.__setattr__(self, "shape", tuple(shape))
        object.__setattr__(self, "strides", tuple(strides))
        object.__setattr__(self, "offset", offset)


class Call:
    """The arguments of one launch, as the kernel's own launcher takes them.

    An array is an `Array`, or a PyTorch, CuPy or NumPy array on any device, whose contents play no part.
    """

    def __init__(self, *args: object, **kwargs: object) -> None:
        self.args = args
        self.kwargs = kwargs


def described(value: Any) -> Any:
    """Gives an Array for any array, and a Python number for a NumPy one."""
    if hasattr(value, "data_ptr"):
        return Array(value.dtype, value.shape, value.stride(), value.data_ptr() % 256)
    if hasattr(value, "item") and not hasattr(value, "__len__"):
        return value.item()
    interface = getattr(value, "__cuda_array_interface__", None) or getattr(
        value, "__array_interface__", None
    )
    if interface is None:
        return value
    strides = [stride // value.itemsize for stride in value.strides]
    return Array(value.dtype, value.shape, strides, interface["data"][0] % 256)


@dataclass(frozen=True)
class BoundCall:
    values: dict[str, Any]  # For each parameter, in order. Every array is an Array.
    keywords: dict[str, object]  # As they were given, so some may name no parameter.


def check_calls(calls: Sequence[Call]) -> None:
    if not calls or not all(isinstance(call, Call) for call in calls):
        raise ExportError("after the path, give one or more Call(...) with example arguments")


def bind(signature: inspect.Signature, calls: Sequence[Call]) -> list[BoundCall]:
    check_calls(calls)
    bound_calls = []
    for index, call in enumerate(calls):
        named = {key: value for key, value in call.kwargs.items() if key in signature.parameters}
        try:
            bound = signature.bind(*call.args, **named)
        except TypeError as problem:
            raise ExportError(f"call {index}: {problem}") from None
        bound.apply_defaults()
        values = {name: described(value) for name, value in bound.arguments.items()}
        bound_calls.append(BoundCall(values, call.kwargs))
    return bound_calls


def is_number(value: object) -> bool:
    return type(value) in (bool, int, float)


def integer_type(name: str, values: Sequence[int]) -> str:
    """The narrowest of i32, i64 and u64 that takes all the values."""
    for type_name, low, high in (("i32", -(2**31), 2**31), ("i64", -(2**63), 2**63), ("u64", 0, 2**64)):
        if all(low <= value < high for value in values):
            return type_name
    raise ExportError(f"no 64-bit integer holds the values of '{name}'")


def scalar_type(name: str, values: Sequence[Any], annotated: str | None) -> str:
    """The type that a bundle declares for a number that is no constant."""
    if not all(map(is_number, values)):
        raise ExportError(f"'{name}' must be a number in every call, or in none")
    if annotated is not None:
        return annotated
    first = values[0]
    for value in values:
        if type(value) is not type(first):
            raise ExportError(
                f"'{name}' is {first} in one call and {value} in another, which the launcher passes as "
                "different types; use one type (1.0 for 1), or export a bundle for each"
            )
    return {bool: "bool", float: "f32"}.get(type(first)) or integer_type(name, values)


def one_value(name: str, what: str, values: Sequence[Any]) -> Any:
    if any(value != values[0] for value in values):
        raise ExportError(f"the calls differ in the {what} of '{name}'; export a bundle for each")
    return values[0]


def array_in_every_call(name: str, values: Sequence[object]) -> list[Array]:
    arrays = [value for value in values if isinstance(value, Array)]
    if len(arrays) != len(values):
        raise ExportError(f"'{name}' must be an array in every call, or in none")
    one_value(name, "element type", [array.dtype for array in arrays])
    return arrays


def targets_in(target: str | Sequence[str]) -> list[str]:
    targets = [target] if isinstance(target, str) else list(target)
    if not targets or not all(name.startswith("sm_") and name[3:].isdecimal() for name in targets):
        raise ExportError(f"target {target!r} is not an architecture such as 'sm_90', or a list of them")
    return targets
