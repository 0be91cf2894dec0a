"""Triton to a bundle.

A `Call` goes through the kernel's `Decorators`, and comes out as one `Case` for each configuration of its
autotuner. `Parameters` declares what a launch passes, and a `Builder` compiles each case's variants.
"""

import functools
import itertools
import os
import warnings
from collections.abc import Sequence
from typing import Any

from .._bundle import write_bundle
from .._call import Call, ExportError, check_calls, targets_in
from .._constants import variants_for_each_set_of_constants
from . import configs, releases
from .builder import SCRATCH, Builder, compile_errors
from .cases import Case, Parameters, case_of, unshown_cases
from .decorators import Decorators
from .layout import Layout


class Declarations(list[str]):
    """The parameters that a bundle declares."""

    # For each call, the choices that a launch has for the parameters that the kernel's decorators set.
    chosen: list[list[dict[str, Any]]]


def _cases_of_calls(
    decorators: Decorators, calls: Sequence[Call], targets: Sequence[str]
) -> tuple[Layout, list[list[Case]]]:
    layout = None
    cases = []
    for index, call in enumerate(calls):
        try:
            launches = decorators.launches(call)
            if (first := next(launches, None)) is None:
                raise ExportError("early_config_prune leaves no configuration for these arguments")
            layout = layout or Layout(decorators.function, decorators.arguments(first))
            candidates = (case_of(decorators, layout, each) for each in itertools.chain([first], launches))
            cases.append(configs.choose(layout, candidates, targets))
        except ExportError as problem:
            raise ExportError(f"call {index}: {problem}") from problem.__cause__
    assert layout is not None
    return layout, cases


def export_triton(
    kernel: Any,
    path: str | os.PathLike[str],
    *calls: Call,
    target: str | Sequence[str] = "sm_90",
    generic: bool = True,
) -> Declarations:
    """Writes a bundle with a variant for each call, and returns the list of parameters that it declares.

    A call's keywords may hold Triton's options, such as `num_warps`. With `generic`, each set of constants
    also gets variants that assume no alignment, and serve the values that no call showed.

    `triton.heuristics` run on each call. `triton.autotune` gives the configuration that it has chosen for
    such a call in this process, or else all of them. A launch passes the numbers that these decorators set,
    and the result's `chosen[i]` lists them for call `i`, as one dict for each configuration.
    """
    releases.check()
    decorators = Decorators(kernel)
    targets = targets_in(target)
    check_calls(calls)
    layout, by_call = _cases_of_calls(decorators, calls, targets)
    shown = [case for cases in by_call for case in cases]
    parameters = Parameters(layout, shown)
    for warning in dict.fromkeys(warning for case in shown for warning in case.launch.warnings):
        warnings.warn(f"{decorators.function.__name__}: {warning}", stacklevel=2)

    cases = list(shown)
    for case in shown if generic else []:
        cases += unshown_cases(decorators, layout, parameters, case)
    variants = []
    for each in targets:
        build = functools.partial(Builder(layout, parameters, each).variants, generic=generic)
        variants += variants_for_each_set_of_constants(
            cases, parameters.declarations, build, compile_errors()
        )

    params = Declarations(text for text in parameters.declarations.values() if text is not None)
    if any(variant.scratch for variant in variants):
        params.append(f"ptr {SCRATCH}")
    params.chosen = [
        [{name: c.values[name] for name in parameters.kinds if name in c.launch.added} for c in cases]
        for cases in by_call
    ]
    write_bundle(path, decorators.function.__name__, params, variants)
    return params
