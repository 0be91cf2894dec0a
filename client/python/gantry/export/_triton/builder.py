"""Compiles a bundle's variants. A case gives the variant that Triton's launcher would compile for it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .._bundle import Variant
from .._call import ExportError, element_type, integer_type
from . import releases
from .cases import Case, Parameters
from .conditions import Condition
from .layout import DIVISOR, Layout, Specialization
from .ones import wrong_for_one

SCRATCH = "global_scratch"
# The launcher gives an integer with no annotation the first of these types that holds its value.
_WIDTHS = ("i32", "i64", "u64")
# For each set of constants. Their number doubles with each integer that has two forms.
_MAX_GENERIC_VARIANTS = 32


@dataclass(frozen=True)
class _Build:
    """One variant to compile. Only builds with the same declared constants are compared."""

    specialization: Specialization
    conditions: frozenset[Condition]
    options: dict[str, object] = field(compare=False)


def compile_errors() -> tuple[type[Exception], ...]:
    from triton.errors import TritonError

    return TritonError, RuntimeError, ExportError  # A compiler pass that fails raises RuntimeError.


class Builder:
    """Compiles the variants of one kernel for one target.

    A variant holds only for values that the launcher would give the same types, and for a 1 only if the
    launcher's constant computes the same.
    """

    def __init__(self, layout: Layout, parameters: Parameters, target: str) -> None:
        from triton.backends.compiler import GPUTarget

        self._layout, self._parameters, self._declared = layout, parameters, parameters.kinds
        self._gpu = GPUTarget("cuda", int(target[3:]), 32)
        # The integers whose type the launcher takes from their value.
        self._by_value = {
            name: leaf
            for name, leaf in layout.leaves.items()
            if not leaf.annotation and self._declared.get(name) in _WIDTHS
        }

    def facts(self, case: Case) -> Any:
        """Compiles the launcher's variant for the case, and gives Triton's metadata of it."""
        return self._run_triton(self._plan(case, specialize=True)).metadata

    def variants(self, cases: Sequence[Case], generic: bool) -> list[Variant]:
        """For cases that agree in their constants."""
        builds = self._specialized([case for case in cases if case.is_shown])
        compiled = [self._compile(build) for build in builds]
        variants = [variant for variant, _ in compiled]
        if not generic:
            return variants

        plans = [self._plan(case, specialize=False) for case in cases]
        required = [build for build, case in zip(plans, cases, strict=True) if case.is_shown]
        queue = [build for i, build in enumerate(plans) if build not in plans[:i]]
        for build in queue:  # It grows meanwhile, and those nearest to a call come first.
            if build in builds:
                _, not_one = compiled[builds.index(build)]
            elif (result := self._compile_generic(build, required=build in required)) is not None:
                variant, not_one = result
                variants.append(variant)
            else:
                continue
            for other in self._neighbours(build, not_one):
                if other not in queue and len(queue) < _MAX_GENERIC_VARIANTS:
                    queue.append(other)
        return variants

    def _specialized(self, cases: Sequence[Case]) -> list[_Build]:
        """Where decorators gave two cases different options, the later one holds only where they would."""
        builds: list[_Build] = []
        for case in cases:
            build = self._plan(case, specialize=True)
            if build in builds and builds[builds.index(build)].options != build.options:
                if not case.launch.added:
                    raise ExportError(
                        "two calls differ only in their options, so no launch could choose between them"
                    )
                build = replace(build, conditions=self._parameters.conditions(case, case.launch.preferences))
            if build not in builds:
                builds.append(build)
        return builds

    def _plan(self, case: Case, specialize: bool) -> _Build:
        plan = Specialization()
        for name, leaf in self._layout.leaves.items():
            value, declared, annotated = case.values[name], self._declared.get(name), leaf.annotation
            specialized = specialize and leaf.specializes
            if value is None and annotated.startswith("*"):
                plan.types[name] = annotated  # The launcher passes None as a null pointer of this type.
                continue
            is_one = name in self._by_value and specialized and value == 1
            if value is None or declared in (None, "const") or is_one:
                plan.types[name], plan.constexprs[name] = "constexpr", value
                continue
            if declared == "ptr":
                plan.types[name] = annotated or f"*{'k' if leaf.is_const else ''}{value.dtype.triton}"
            elif name in self._by_value:
                plan.types[name] = integer_type(name, [value])
            else:
                plan.types[name] = annotated or element_type(declared).triton
            takes_hint = declared == "ptr" or self._declared[name][0] in "iu"
            hinted = takes_hint and specialized and leaf.takes_alignment
            if hinted and (value.offset if declared == "ptr" else value) % DIVISOR == 0:
                plan.divisible.append(name)
        return _Build(plan, self._parameters.conditions(case), self._options(case))

    def _options(self, case: Case) -> dict[str, object]:
        """As for the launcher, a keyword such as `num_stages` may be both a parameter and an option."""
        from triton.compiler import make_backend

        function = self._layout.function
        given = {"debug": bool(function.debug)} | case.keywords
        options: dict[str, object] = vars(make_backend(self._gpu).parse_options(given))
        if unknown := case.keywords.keys() - options.keys() - set(function.arg_names):
            raise ExportError(
                f"'{min(unknown)}' is neither a parameter of the kernel nor an option of Triton"
            )
        return options

    def _neighbours(self, build: _Build, not_one: set[str]) -> Iterator[_Build]:
        """The builds for values that `build` does not hold for, each with one integer in another form."""
        plan = build.specialization
        for name in sorted(not_one):
            yield replace(build, specialization=plan.with_ones([name]))
        for name in self._by_value:
            if name not in plan.constexprs:
                for width in _WIDTHS[: _WIDTHS.index(self._declared[name]) + 1]:
                    yield replace(build, specialization=replace(plan, types=plan.types | {name: width}))

    def _compile_generic(self, build: _Build, required: bool) -> tuple[Variant, set[str]] | None:
        """None if the kernel does not compile for what no call showed, as under its launcher."""
        try:
            return self._compile(build)
        except compile_errors() as problem:
            if not required:
                return None
            raise ExportError(
                "the kernel compiles for the calls, and only its generic variant fails, which assumes no "
                "alignment and no value of 1; export with generic=False, and a Call for each kind of launch"
            ) from problem

    def _run_triton(self, build: _Build) -> Any:
        from triton.compiler import compile

        return compile(self._layout.source(build.specialization), self._gpu, build.options)

    def _compile(self, build: _Build) -> tuple[Variant, set[str]]:
        """Also gives the integers that the variant may not be passed 1 for."""
        plan, compiled = build.specialization, self._run_triton(build)
        facts = compiled.metadata
        may_be_one = [
            name
            for name, leaf in self._by_value.items()
            if plan.types[name] == "i32" and leaf.specializes and name not in plan.divisible
            if all(condition.holds_for(1) for condition in build.conditions if condition.name == name)
        ]
        not_one = wrong_for_one(self._layout, plan, may_be_one, self._gpu, build.options)

        args = [
            self._arg(name, kind, name in not_one) for name, kind in plan.types.items() if kind != "constexpr"
        ]
        variant = Variant(
            code=compiled.asm["cubin"],
            entry=facts.name,
            hints=dict.fromkeys(plan.divisible, DIVISOR),
            when=sorted(map(str, build.conditions)),
            args=[*args, SCRATCH if facts.global_scratch_size else "ptr 0", *releases.profiler_args(facts)],
            block=[32 * facts.num_warps],
            shared_bytes=facts.shared,
            cooperative=facts.launch_cooperative_grid,
            waits="griddepcontrol.wait" in compiled.asm["ptx"],
        )
        for name, value in plan.constexprs.items():
            if self._declared.get(name) not in (None, "ptr"):
                variant.fix(name, value)
        if facts.num_ctas > 1:
            variant.cluster, variant.grid_counts_clusters = releases.cluster(facts), True
        if facts.global_scratch_size:
            variant.scratch[SCRATCH] = facts.global_scratch_size
            variant.hints[SCRATCH] = facts.global_scratch_align
        return variant, not_one

    def _arg(self, name: str, kind: str, not_one: bool) -> str:
        declared = self._declared.get(name)
        if declared in (None, "ptr"):
            return name if declared else "ptr 0"
        arg = f"{element_type(kind).name} {name}"
        if name not in self._by_value:
            return arg
        if kind == "i32":
            return f"{arg} except 1" if not_one else arg
        lowest = 0 if declared == "u64" else -(2**31)
        return f"{arg} except {lowest}..{2**31 - 1 if kind == 'i64' else 2**63 - 1}"
