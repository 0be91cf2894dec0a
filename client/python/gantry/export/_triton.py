"""Triton to a bundle. A call gives the variant that Triton's launcher would compile for it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ._bundle import Variant, write_bundle
from ._call import (
    Array,
    BoundCall,
    Call,
    ExportError,
    array_in_every_call,
    bind,
    constant_declaration,
    element_type,
    is_number,
    one_value,
    scalar_type,
    targets_in,
)

_DIVISOR = 16
_SCRATCH = "global_scratch"


@dataclass
class _Build:
    """What Triton is asked for, and what the result assumes."""

    types: dict[str, str] = field(default_factory=dict)
    constexprs: dict[str, object] = field(default_factory=dict)
    variant: Variant = field(default_factory=Variant)
    options: dict[str, object] = field(default_factory=dict, compare=False)


def _declare(param: Any, values: Sequence[Any]) -> str | None:
    name = param.name
    if param.is_constexpr:
        return constant_declaration(name, values)
    if any(isinstance(value, Array) for value in values):
        array_in_every_call(name, values)
        return f"ptr {name}"
    if any(map(is_number, values)):
        inferred = scalar_type(name, values)
        return f"{element_type(param.annotation_type).name if param.annotation_type else inferred} {name}"
    if one_value(name, "value", values) is not None and not callable(values[0]):
        raise ExportError(f"'{name}' is a {type(values[0]).__name__}; give an array, a number or None")
    return None


def _add_value(build: _Build, param: Any, declaration: str, value: Any, specialize: bool) -> None:
    name = param.name
    declared = declaration.split()[0]
    specialize = specialize and not param.do_not_specialize
    hinted = None
    if declared == "ptr":
        build.types[name] = param.annotation_type or f"*{'k' if param.is_const else ''}{value.dtype.triton}"
        build.variant.args.append(name)
        hinted = value.offset
    else:
        if declared[0] in "iu":
            hinted = value
            if specialize and not param.annotation_type:
                if value == 1:
                    build.types[name], build.constexprs[name] = "constexpr", 1
                    build.variant.fix(name, 1)
                    return
                declared = scalar_type(name, [int(value)])
        build.types[name] = element_type(declared).triton
        build.variant.args.append(f"{declared} {name}")
    if (
        specialize
        and not param.do_not_specialize_on_alignment
        and hinted is not None
        and hinted % _DIVISOR == 0
    ):
        build.variant.hints[name] = _DIVISOR


def _plan(function: Any, declarations: dict[str, str | None], call: BoundCall, specialize: bool) -> _Build:
    build = _Build(options=call.options)
    for param in function.params:
        value, declaration = call.values[param.name], declarations[param.name]
        if declaration is not None and not param.is_constexpr:
            _add_value(build, param, declaration, value, specialize)
            continue
        build.types[param.name], build.constexprs[param.name] = "constexpr", value
        if declaration is not None:
            build.variant.fix(param.name, value)
    return build


def _compile(function: Any, build: _Build, target: str) -> Variant:
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource, compile, make_backend

    gpu = GPUTarget("cuda", int(target[3:]), 32)
    options = vars(make_backend(gpu).parse_options({"debug": bool(function.debug)} | build.options))
    if unknown := sorted(build.options.keys() - options.keys()):
        raise ExportError(f"'{unknown[0]}' is neither a parameter of the kernel nor an option of Triton")
    attributes = {
        (function.arg_names.index(name),): [["tt.divisibility", _DIVISOR]] for name in build.variant.hints
    }
    compiled = compile(ASTSource(function, build.types, build.constexprs, attributes), gpu, options)
    facts = compiled.metadata
    if facts.profile_scratch_size:
        raise ExportError("the kernel is instrumented for a profiler; turn that off")

    variant = Variant(
        code=compiled.asm["cubin"],
        entry=facts.name,
        hints=dict(build.variant.hints),
        constants=build.variant.constants,
        args=[*build.variant.args, _SCRATCH if facts.global_scratch_size else "ptr 0", "ptr 0"],
        block=[32 * facts.num_warps],
        shared_bytes=facts.shared,
        cooperative=facts.launch_cooperative_grid,
        waits="griddepcontrol.wait" in compiled.asm["ptx"],
    )
    if facts.num_ctas > 1:
        variant.cluster, variant.grid_counts_clusters = [facts.num_ctas], True
    if facts.global_scratch_size:
        variant.scratch[_SCRATCH] = facts.global_scratch_size
        variant.hints[_SCRATCH] = facts.global_scratch_align
    return variant


def export_triton(
    kernel: Any,
    path: str | os.PathLike[str],
    *calls: Call,
    target: str | Sequence[str] = "sm_90",
    generic: bool = True,
) -> list[str]:
    """Writes a bundle with a variant for each call, and returns the parameters that it declares.

    A call's keywords may hold Triton's options, such as `num_warps`. `triton.autotune` and
    `triton.heuristics` do not run: give the values that they would choose. With `generic`, each set of
    constants also gets a variant that assumes nothing else, so that every launch has one.
    """
    import triton.language as tl
    from triton.runtime import JITFunction

    function = kernel
    while not isinstance(function, JITFunction):
        if not hasattr(function, "fn"):
            raise ExportError(f"{kernel!r} is not a function under @triton.jit")
        function = function.fn
    targets = targets_in(target)
    bound = bind(function.signature, calls)
    for call in bound:
        call.values.update({name: v.value for name, v in call.values.items() if isinstance(v, tl.constexpr)})
    declarations = {
        param.name: _declare(param, [call.values[param.name] for call in bound]) for param in function.params
    }

    builds: list[_Build] = []
    for call in bound:
        build = _plan(function, declarations, call, specialize=True)
        if build not in builds:
            builds.append(build)
        elif builds[builds.index(build)].options != build.options:
            raise ExportError(
                "two calls differ only in their options, so no launch could choose between them"
            )
    for call in bound if generic else []:
        if (build := _plan(function, declarations, call, specialize=False)) not in builds:
            builds.append(build)

    variants = [_compile(function, build, each) for each in targets for build in builds]
    params = [declaration for declaration in declarations.values() if declaration is not None]
    if any(variant.scratch for variant in variants):
        params.append(f"ptr {_SCRATCH}")
    write_bundle(path, function.__name__, params, variants)
    return params
