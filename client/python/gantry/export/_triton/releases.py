"""Which releases of Triton the exporter takes, and every place where they differ."""

from typing import Any

from .._call import ExportError

# PyTorch 2.8 ships the oldest, and 2.16 the newest. The tests' requirements and the `triton` extra name the
# same two.
OLDEST, NEWEST = (3, 4), (3, 9)


def _installed() -> tuple[int, ...]:
    import triton

    return tuple(int(part) for part in triton.__version__.split(".")[:2] if part.isdecimal())


def check() -> None:
    """Refuses a release whose launcher may pass arguments in a way that the exporter does not know."""
    oldest, newest = (".".join(map(str, release)) for release in (OLDEST, NEWEST))
    cure = f"pip install 'triton>={oldest},<{NEWEST[0]}.{NEWEST[1] + 1}'"
    try:
        import triton
    except ModuleNotFoundError as problem:
        if problem.name != "triton":
            raise
        raise ExportError(f"Triton is not installed; run {cure}") from None
    if not OLDEST <= _installed() <= NEWEST:
        raise ExportError(
            f"Triton {triton.__version__} is installed, and Gantry exports from Triton {oldest} to {newest}; "
            f"export in another environment, which needs neither PyTorch nor a GPU, after {cure}"
        )


def translate(source: Any, gpu: Any, backend: Any, options: Any, context: Any) -> Any:
    """Runs Triton's front end alone, and gives its module."""
    rest = options, backend.get_codegen_implementation(options), backend.get_module_map(), context
    return source.make_ir(gpu, *rest) if _installed() >= (3, 5) else source.make_ir(*rest)


def run_passes(manager: Any, module: Any) -> None:
    if _installed() >= (3, 6):
        manager.run(module, "simplify")
    else:
        manager.run(module)


def profiler_args(facts: Any) -> list[str]:
    """What the compiled kernel takes after its scratch memory."""
    if _installed() < (3, 5):
        return []
    if facts.profile_scratch_size:
        raise ExportError("the kernel is instrumented for a profiler; turn that off")
    return ["ptr 0"]


def cluster(facts: Any) -> list[int]:
    """The extents of the cluster that the launcher makes of each program."""
    return [facts.num_ctas] if _installed() >= (3, 6) else list(facts.cluster_dims)
