"""A kernel's compile-time constants: how a bundle declares them, and which values it is built for."""

import ctypes
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from ._bundle import Variant, constant_text
from ._call import BoundCall, ExportError, integer_type, is_number, one_value

_Call = TypeVar("_Call", bound=BoundCall)


def constant_declaration(name: str, values: Sequence[Any]) -> str | None:
    """None for a constant that is no number, which is built into the code and is no parameter.

    The compilers see a float constant as a Python float, so only f64 tells all of its values apart.
    """
    if not any(map(is_number, values)):
        one_value(name, "value", [(value, repr(value)) for value in values])  # (1,) == (1.0,) in Python.
        return None
    if not all(map(is_number, values)):
        raise ExportError(f"'{name}' must be a number in every call, or in none")
    kinds = set(map(type, values))
    if float in kinds and any(type(value) is int and abs(value) >= 2**53 for value in values):
        raise ExportError(f"'{name}' is a float in one call, and too large an integer for a float in another")
    seen: dict[str, Any] = {}
    for value in values:
        first = seen.setdefault(constant_text(float(value) if float in kinds else value), value)
        if type(first) is not type(value):
            raise ExportError(
                f"'{name}' is {first} in one call and {value} in another, which a launch cannot tell apart; "
                "use one of them"
            )
    declared = "f64" if float in kinds else "bool" if kinds == {bool} else integer_type(name, values)
    return f"const {declared} {name}"


def _as_c_float(value: Any) -> Any:
    return ctypes.c_float(value).value if type(value) is float else value


def variants_for_each_set_of_constants(
    calls: Sequence[_Call],
    declarations: Mapping[str, str | None],
    build: Callable[[list[_Call]], list[Variant]],
    compile_errors: tuple[type[Exception], ...],
) -> list[Variant]:
    """Gives `build` the calls that agree in their constants, and gathers its variants.

    A C++ program may write 0.1f for a constant that was exported as 0.1. So each set is also built with its
    floats rounded to 32 bits, and those variants are kept for which the rounding leaves the code as it was.
    """
    names = [name for name, text in declarations.items() if text is not None and text.startswith("const ")]

    def constants_of(call: BoundCall) -> tuple[str, ...]:
        return tuple(constant_text(call.values[name]) for name in names)

    def rounded(call: _Call) -> _Call:
        return replace(call, values=call.values | {name: _as_c_float(call.values[name]) for name in names})

    sets: dict[tuple[str, ...], list[_Call]] = {}
    for call in calls:
        sets.setdefault(constants_of(call), []).append(call)
    variants: list[Variant] = []
    tried = set(sets)
    for alike in sets.values():
        exact = build(alike)
        variants += exact
        if (constants := constants_of(rounded(alike[0]))) in tried:
            continue
        tried.add(constants)
        try:
            twins = build([rounded(call) for call in alike])
        except compile_errors:
            continue  # The kernel insists on the exact value.
        variants += [twin for twin in twins if any(twin.code == variant.code for variant in exact)]
    return variants
