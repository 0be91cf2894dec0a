"""How a Triton kernel's parameters become a bundle's, which has no tuples.

A *leaf* is a parameter that is no tuple, or an element of one. The elements of `sides` are the leaves
`sides_0`, `sides_1` and so on, and those of a named tuple end in their fields' names.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from .._call import ExportError

DIVISOR = 16


def _elements(name: str, value: tuple[Any, ...]) -> Iterator[tuple[str, Any]]:
    for label, element in zip(getattr(value, "_fields", range(len(value))), value, strict=True):
        yield f"{name}_{label}", element


def map_leaves(name: str, value: Any, change: Callable[[str, Any], Any]) -> Any:
    """Gives the argument `name` with `change(leaf's name, leaf)` in the place of each leaf."""
    if not isinstance(value, tuple):
        return change(name, value)
    changed = [map_leaves(*element, change) for element in _elements(name, value)]
    return type(value)(*changed) if hasattr(value, "_fields") else tuple(changed)


def leaves_of(
    name: str, value: Any, path: tuple[int, ...] = ()
) -> Iterator[tuple[str, Any, tuple[int, ...]]]:
    """Gives each leaf's name and value, and `path` followed by the indices that lead to the leaf."""
    if not isinstance(value, tuple):
        yield name, value, path
        return
    for index, element in enumerate(_elements(name, value)):
        yield from leaves_of(*element, (*path, index))


@dataclass(frozen=True)
class Leaf:
    """What the launcher knows of a leaf. It applies none of a parameter's settings to a tuple's elements."""

    name: str
    path: tuple[int, ...]
    is_constexpr: bool = False
    has_default: bool = False
    annotation: str = ""
    is_const: bool = False
    specializes: bool = True
    takes_alignment: bool = True


@dataclass(frozen=True)
class Specialization:
    """What Triton is told of each leaf, by name. Comparisons leave the constants' values out."""

    types: dict[str, str] = field(default_factory=dict)
    divisible: list[str] = field(default_factory=list)
    constexprs: dict[str, Any] = field(default_factory=dict, compare=False)

    def with_ones(self, names: Collection[str]) -> "Specialization":
        types = self.types | dict.fromkeys(names, "constexpr")
        return replace(self, types=types, constexprs=self.constexprs | dict.fromkeys(names, 1))


class Layout:
    """The leaves of one kernel, whose tuples are shaped like those among `arguments`."""

    def __init__(self, function: Any, arguments: Mapping[str, Any]) -> None:
        self.function = function
        self.leaves: dict[str, Leaf] = {}
        self._names = self._names_in(arguments)
        for param in function.params:
            for name, _, path in leaves_of(param.name, self._names[param.name], (param.num,)):
                if name in self.leaves:
                    raise ExportError(
                        f"'{name}' names both a tuple's element and another parameter; rename one of them"
                    )
                self.leaves[name] = Leaf(name, path) if len(path) > 1 else self._whole(param)

    def flatten(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Gives the value of each leaf."""
        for name, names in self._names_in(arguments).items():
            if names != self._names[name]:
                raise ExportError(
                    f"the calls differ in the shape of the tuple '{name}'; export a bundle for each"
                )
        values = {}
        for leaf in self.leaves.values():
            value = arguments[self.function.arg_names[leaf.path[0]]]
            for index in leaf.path[1:]:
                value = value[index]
            values[leaf.name] = value
        return values

    def source(self, specialization: Specialization) -> Any:
        """Gives what Triton compiles."""
        from triton.compiler import ASTSource

        types = {
            name: map_leaves(name, names, lambda leaf, _: specialization.types[leaf])
            for name, names in self._names.items()
        }
        constexprs = {self.leaves[name].path: value for name, value in specialization.constexprs.items()}
        hints = {self.leaves[name].path: [["tt.divisibility", DIVISOR]] for name in specialization.divisible}
        return ASTSource(self.function, types, constexprs, hints)

    def _names_in(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Gives each argument with its leaves' names for its leaves. A constant is one leaf, even a tuple."""
        return {
            param.name: param.name
            if param.is_constexpr
            else map_leaves(param.name, arguments[param.name], lambda leaf, _: leaf)
            for param in self.function.params
        }

    @staticmethod
    def _whole(param: Any) -> Leaf:
        return Leaf(
            param.name,
            (param.num,),
            is_constexpr=param.is_constexpr,
            has_default=param.has_default,
            annotation=param.annotation_type,
            is_const=param.is_const,
            specializes=not param.do_not_specialize,
            takes_alignment=not param.do_not_specialize_on_alignment,
        )
