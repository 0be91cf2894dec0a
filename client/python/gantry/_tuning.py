"""The candidates and the result of `Client.tune()`."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any

from . import _native
from ._native import Batch
from ._values import Error

Settings = Mapping[str, Any]
Candidates = Iterable[Batch] | Iterable[Settings] | Mapping[str, Iterable[Any]]
Progress = Callable[[str, int, int], object]


@dataclass(frozen=True)
class TunedCandidate:
    """What became of one candidate. One that was dropped has an `error` in place of a `time`."""

    __module__ = "gantry"

    index: int
    settings: Settings
    """What `build` was called with. It is empty for a candidate that was given as a batch."""
    batch: Batch = field(repr=False)
    time: float | None
    """The median seconds from submit to done."""
    finalist: bool
    error: Error | None


@dataclass(frozen=True)
class Tuning:
    """The result of `Client.tune()`. The candidates are in the order in which they were given."""

    __module__ = "gantry"

    best: TunedCandidate
    candidates: list[TunedCandidate]
    from_store: bool
    """The result is that of an earlier run, so nothing was compiled or measured."""
    disturbed: bool
    """Other clients kept the device busy, so the result is an estimate, and is not stored."""
    warnings: list[str]


def to_batches(candidates: Candidates, build: Callable[..., object] | None) -> list[tuple[Settings, Batch]]:
    given: Iterable[object] = candidates
    if isinstance(candidates, Mapping):
        for name, values in candidates.items():
            if isinstance(values, str | bytes) or not isinstance(values, Iterable):
                raise TypeError(f"setting '{name}' takes a list of values, such as [{values!r}]")
        given = (dict(zip(candidates, row, strict=True)) for row in itertools.product(*candidates.values()))
    made: list[tuple[Settings, Batch]] = []
    for candidate in given:
        if build is None and isinstance(candidate, Batch):
            made.append(({}, candidate))
        elif build is not None and isinstance(candidate, Mapping):
            made.append((candidate, Batch()))
            build(made[-1][1], **candidate)
        else:
            wanted = (
                "Without `build`, a candidate is a Batch" if build is None else "With `build`, it is a dict"
            )
            raise TypeError(f"candidate {len(made)} is a {type(candidate).__name__}. {wanted}")
    return made


def run_tuning(
    connection: _native.Connection,
    made: list[tuple[Settings, Batch]],
    progress: Progress | None,
    **options: Any,
) -> Tuning:
    """Tunes on another thread, so that this one can call `progress` and take Ctrl-C."""
    monitor = _native.TuneMonitor()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(_native.tune, connection, monitor, [batch for _, batch in made], **options)
        try:
            ended = False
            while not ended:
                ended = bool(wait([running], timeout=0.05).done)
                for stage, done, total in monitor.take():
                    if progress is not None:
                        progress(stage, done, total)
        finally:
            monitor.stop()
    best, results, from_store, disturbed, warnings = running.result()
    tuned = [
        TunedCandidate(i, *made[i], None if code else time, finalist, Error(code, message) if code else None)
        for i, (code, message, time, finalist) in enumerate(results)
    ]
    return Tuning(tuned[best], tuned, from_store, disturbed, warnings)
