"""The launches that a bundle is built for, and the parameters that it declares for them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from .._call import (
    Array,
    BoundCall,
    ExportError,
    array_in_every_call,
    element_type,
    is_number,
    one_value,
    scalar_type,
)
from .._constants import constant_declaration
from .conditions import Condition
from .decorators import Decorators, Launch
from .layout import Layout, Leaf
from .tensors import for_compiler, for_decorators

# For each call and configuration. Their number doubles with each flag and each optional array.
_MAX_CASES = 16


@dataclass(frozen=True)
class Case(BoundCall):
    """A launch as it reaches the kernel, with a value for each leaf."""

    launch: Launch
    # The leaves that were given as tl.constexpr(...), which makes a constant of any parameter.
    wrapped: frozenset[str]
    # A case that no call showed gets only generic variants, and those only if they compile.
    is_shown: bool = True


def case_of(decorators: Decorators, layout: Layout, launch: Launch, is_shown: bool = True) -> Case:
    import triton.language as tl

    def plain(value: Any) -> Any:
        return for_compiler(value.value if isinstance(value, tl.constexpr) else value)

    leaves = layout.flatten(decorators.arguments(launch))
    values = {name: plain(value) for name, value in leaves.items()}
    keywords = {name: plain(value) for name, value in (launch.keywords | launch.added).items()}
    wrapped = frozenset(name for name, value in leaves.items() if isinstance(value, tl.constexpr))
    return Case(values, keywords, launch, wrapped, is_shown)


def _why_not_passed(name: str, value: Any) -> str:
    if type(value).__name__ == "TensorDescriptor":
        return (
            f"'{name}' is a descriptor made on the host, which holds an address of this process; pass the "
            "array, and make the descriptor in the kernel with tl.make_tensor_descriptor"
        )
    return f"'{name}' is a {type(value).__name__}; give an array, a number, a tuple or None"


def _declare(leaf: Leaf, cases: Sequence[Case]) -> str | None:
    name = leaf.name
    values = [case.values[name] for case in cases]
    wrapped = [name in case.wrapped for case in cases]
    if leaf.is_constexpr and all(name in case.launch.implied for case in cases):
        # The daemon picks a flag's variant by its conditions. A number stays, since a grid may depend on it.
        # So does a flag with a default, which programs pass to the bundles that Gantry 0.1 made.
        are_flags = all(type(value) is bool for value in values) and not leaf.has_default
        if are_flags or not all(map(is_number, values)):
            return None
    if leaf.is_constexpr or (all(wrapped) and not leaf.annotation):
        return constant_declaration(name, values)
    if any(isinstance(value, Array) for value in values):
        array_in_every_call(name, [value for value in values if value is not None])
        return f"ptr {name}"
    if not any(map(is_number, values)):
        if wrong := [value for value in values if value is not None and not callable(value)]:
            raise ExportError(_why_not_passed(name, wrong[0]))
        one_value(name, "value", values)
        return None
    if any(value is None for value in values):
        raise ExportError(
            f"'{name}' is a number in one call and None in another, and only an array can be optional; "
            "export a bundle for each"
        )
    if any(wrapped) and not leaf.annotation:
        raise ExportError(f"'{name}' must be a tl.constexpr in every call, or in none")
    if leaf.annotation.startswith("fp8"):
        raise ExportError(f"'{name}' is annotated as an 8-bit float, which Triton's launcher cannot pass")
    annotated = element_type(leaf.annotation).name if leaf.annotation else None
    # The launcher cuts a bf16 from an f32, where the daemon would round to a declared bf16.
    return f"{scalar_type(name, values, 'f32' if annotated == 'bf16' else annotated)} {name}"


def _limits(declared: str | None) -> tuple[int, int] | None:
    """The lowest and the highest value of an integer type."""
    if declared is None or declared[0] not in "iu":
        return None
    count = 2 ** int(declared[1:])
    return (0, count - 1) if declared[0] == "u" else (-count // 2, count // 2 - 1)


class Parameters:
    """What a bundle declares for its cases. A leaf with no declaration is built into the variants."""

    def __init__(self, layout: Layout, cases: Sequence[Case]) -> None:
        self.declarations = {name: _declare(leaf, cases) for name, leaf in layout.leaves.items()}
        # "const", "ptr" or a scalar type, for each parameter that is declared.
        self.kinds = {name: text.split()[0] for name, text in self.declarations.items() if text is not None}
        # An example of each array that some case gives as None.
        self.optional = {
            name: next(case.values[name] for case in cases if case.values[name] is not None)
            for name, kind in self.kinds.items()
            if kind == "ptr" and any(case.values[name] is None for case in cases)
        }

    def conditions(self, case: Case, more: Sequence[Condition] = ()) -> frozenset[Condition]:
        """Those that a launch must meet to be taken for the case, less any that its types guarantee."""
        nulls = [Condition(name, "==" if case.values[name] is None else "!=", None) for name in self.optional]
        return frozenset(filter(self._can_fail, [*case.launch.conditions, *more, *nulls]))

    def takes(self, name: str, value: Any) -> bool:
        limits = _limits(self.kinds[name])
        return limits is None or limits[0] <= value <= limits[1]

    def _can_fail(self, condition: Condition) -> bool:
        if self.kinds.get(condition.name) in (None, "const"):
            return False
        limits = _limits(self.kinds[condition.name])
        is_bound = condition.relation in ("<=", ">=")
        return not (is_bound and limits and all(map(condition.holds_for, limits)))


def unshown_cases(decorators: Decorators, layout: Layout, parameters: Parameters, shown: Case) -> list[Case]:
    """Gives the cases of other launches that pass the same constants as `shown`, but for its flags.

    Each is found by breaking one condition of a case that was found before it, so the nearest come first.
    """

    def is_alike(case: Case) -> bool:
        if not set(case.launch.warnings) <= set(shown.launch.warnings):
            return False  # For these values a decorator reads something more that no launch shows.
        pairs = [
            (shown.values[name], case.values[name]) for name, k in parameters.kinds.items() if k == "const"
        ]
        return all(type(a) is type(b) and (type(a) is bool or a == b or a is b) for a, b in pairs)

    def is_fixed(case: Case, name: str) -> bool:
        value = case.values[name]
        return type(value) in (int, float) and Condition(name, "==", value) in case.launch.conditions

    def changes(case: Case) -> Iterator[tuple[str, Any]]:
        for name, array in parameters.optional.items():
            yield name, for_decorators(array) if case.values[name] is None else None
        for condition in sorted(parameters.conditions(case), key=str):
            for value in condition.counterexamples(case.values[condition.name]):
                if parameters.takes(condition.name, value):
                    yield condition.name, value

    cases, seen = [shown], {parameters.conditions(shown)}
    for case in cases:  # It grows meanwhile.
        for name, value in changes(case):
            if len(cases) == _MAX_CASES or (launch := decorators.varied(case.launch, name, value)) is None:
                continue
            other = case_of(decorators, layout, launch, is_shown=False)
            # A heuristic that holds for single values only would lead from each to the next without end.
            if is_fixed(case, name) and is_fixed(other, name):
                continue
            if is_alike(other) and (conditions := parameters.conditions(other)) not in seen:
                seen.add(conditions)
                cases.append(other)
    return cases[1:]
