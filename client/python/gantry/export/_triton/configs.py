"""Picks the configurations of `triton.autotune` that go into a bundle."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from .._call import ExportError, is_number
from .builder import Builder
from .cases import Case, Parameters
from .layout import Layout

# The most shared memory that a block may have, in KiB. The daemon checks any other target's at the launch.
_SHARED_KIB = {
    **{"sm_70": 96, "sm_75": 64, "sm_80": 163, "sm_87": 163},
    **dict.fromkeys(("sm_86", "sm_89", "sm_120", "sm_121"), 99),
    **dict.fromkeys(("sm_90", "sm_100", "sm_103", "sm_110"), 227),
}
_TENSOR_MEMORY_COLUMNS = 512


def _why_unfit(layout: Layout, case: Case, targets: Sequence[str]) -> str | None:
    """Triton's autotuner passes over the same failures, except for the hook."""
    from triton.compiler.errors import CompileTimeAssertionFailure
    from triton.runtime.errors import PTXASError

    if any(config.pre_hook for config in case.launch.configs):
        return (
            "has a pre_hook, which Gantry cannot run (give the configuration's values in the Call, and do "
            "the hook's work in the batch, as with a fill)"
        )
    for target in targets:
        if int(target[3:]) < 90 and any(config.num_ctas > 1 for config in case.launch.configs):
            return f"needs clusters, which {target} lacks"
        try:
            facts = Builder(layout, Parameters(layout, [case]), target).facts(case)
        except (CompileTimeAssertionFailure, PTXASError) as problem:
            return f"does not compile for {target}: {problem.error_message or 'an assertion fails'}"
        if target in _SHARED_KIB and facts.shared > _SHARED_KIB[target] * 1024:
            return f"needs {facts.shared} bytes of shared memory, and {target} has {_SHARED_KIB[target]} KiB"
        if target in _SHARED_KIB and (getattr(facts, "tmem_size", None) or 0) > _TENSOR_MEMORY_COLUMNS:
            return f"needs more tensor memory than {target} has"
    return None


def _tuned_values(case: Case) -> dict[str, object]:
    names = {name for config in case.launch.configs for name in config.all_kwargs()}
    return {name: value for name, value in case.values.items() if name in names}


def _can_join(case: Case, kept: Sequence[Case]) -> bool:
    """Whether the numbers that a launch passes can tell this configuration from the kept ones."""
    own = _tuned_values(case)
    for other in kept:
        names = own.keys() | _tuned_values(other).keys()
        pairs = [(case.values[name], other.values[name]) for name in names]
        differing = [value for a, b in pairs if a != b for value in (a, b)]
        if not differing or not all(map(is_number, differing)):
            return False
    return True


def choose(layout: Layout, candidates: Iterable[Case], targets: Sequence[str]) -> list[Case]:
    """Of one call's cases, gives the one that Triton has chosen, or else all that a launch can ask for."""
    kept: list[Case] = []
    reasons: dict[str, None] = {}
    warning = None
    for case in candidates:
        if not case.launch.configs:
            return [case]
        if not _can_join(case, kept):
            continue
        if (why := _why_unfit(layout, case, targets)) is None:
            kept.append(replace(case, launch=case.launch.warned(warning)) if warning else case)
            if case.launch.is_tuned:
                break
            continue
        reason = f"{'; '.join(str(config.kwargs) for config in case.launch.configs)} {why}"
        reasons[reason] = None
        if case.launch.is_tuned:
            warning = f"the bundle has other configurations than Triton's choice, since {reason}"
    if not kept:
        raise ExportError(
            "\n  ".join(["triton.autotune has no configuration that can be exported:", *reasons])
        )
    return kept
