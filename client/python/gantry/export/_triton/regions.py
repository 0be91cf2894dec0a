"""Finds the launches for which a function of a kernel's arguments, such as a heuristic, gives one result.

The daemon cannot run Python, so a variant that was built with a heuristic's result must state where that
result holds. This module runs the function on ranges of values, and widens each argument's range for as long
as the result stays certain. A function that it cannot follow holds only for the call's own values, so a
region may be too small, but is never too large.
"""

import functools
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, cast

from .._call import is_number
from .conditions import Condition
from .layout import leaves_of, map_leaves
from .unknowns import Argument, Real, Split, Undecided, between

_LOWEST, _HIGHEST = -(2**63), 2**64 - 1
# The most runs for one set of ranges, which each comparison of an argument may split in two.
_MAX_RUNS = 256
# These attributes of an array are the same for every launch of a bundle.
_FIXED_ATTRIBUTES = (
    "dtype",
    "element_size",
    "itemsize",
    "is_floating_point",
    "device",
    "is_cuda",
    "__class__",
)

# The range of each leaf that may vary. A float's is None, since only its comparisons bound it.
_Ranges = dict[str, tuple[int, int] | None]
_Function = Callable[[Mapping[str, Any]], Any]


@dataclass
class Region:
    conditions: list[Condition] = field(default_factory=list)
    # What the function read of arrays, such as "x.shape". A launch has only addresses, so nothing checks it.
    unchecked: set[str] = field(default_factory=set)


class _WatchedArray:
    def __init__(self, name: str, array: Any, region: Region) -> None:
        self._parts = name, array, region

    def __getattribute__(self, attribute: str) -> Any:
        name, array, region = object.__getattribute__(self, "_parts")
        if attribute not in _FIXED_ATTRIBUTES:
            region.unchecked.add(f"{name}.{attribute}")
        return getattr(array, attribute)

    def __eq__(self, other: object) -> bool:
        if other is not None:
            raise Undecided
        return False

    def __bool__(self) -> bool:
        raise Undecided


class _Trial(Mapping[str, Any]):
    """The arguments for one run of the function. It notes what the function reads and assumes."""

    def __init__(self, arguments: Mapping[str, Any], run_time: Collection[str], ranges: _Ranges) -> None:
        self._arguments, self._run_time, self._ranges = arguments, run_time, ranges
        self.read: dict[str, Any] = {}
        self.region = Region()

    def __getitem__(self, name: str) -> Any:
        value = self._arguments[name]
        return map_leaves(name, value, self._leaf) if name in self._run_time else value

    def __iter__(self) -> Iterator[str]:
        return iter(self._arguments)

    def __len__(self) -> int:
        return len(self._arguments)

    def reads_no_more_than(self, other: "_Trial") -> bool:
        return self.read.keys() <= other.read.keys() and self.region.unchecked <= other.region.unchecked

    def _leaf(self, name: str, value: Any) -> Any:
        self.read[name] = value
        if hasattr(value, "data_ptr"):
            return _WatchedArray(name, value, self.region)
        if name not in self._ranges:
            return value
        argument, ends = Argument(name, value, self.region.conditions), self._ranges[name]
        return Real(argument) if ends is None else between(*ends, argument)


def _farthest(start: int, limit: int, will_do: Callable[[int], bool]) -> int:
    """Finds a range's end between `start`, which will do, and `limit`. It tries the limit first."""
    if will_do(limit):
        return limit
    step = 1 if limit > start else -1
    while abs(step) < abs(limit - start):
        if not will_do(start + step):
            limit = start + step
            break
        start, step = start + step, step * 2
    while abs(limit - start) > 1:
        middle = (start + limit) // 2
        start, limit = (middle, limit) if will_do(middle) else (start, middle)
    return start


def _bounds(name: str, value: Any, ranges: _Ranges) -> list[Condition]:
    if hasattr(value, "data_ptr"):
        return [Condition(name, "!=", None)]
    ends = ranges.get(name, (value, value))
    if ends is None or not is_number(value):
        return []
    low, high = ends
    if low == high or name not in ranges:
        return [Condition(name, "==", value)]
    return [Condition(name, ">=", low)] * (low > _LOWEST) + [Condition(name, "<=", high)] * (high < _HIGHEST)


class _Search:
    """Widens the ranges of the leaves that a function reads, one leaf after another."""

    def __init__(
        self, function: _Function, arguments: Mapping[str, Any], run_time: Collection[str], result: Any
    ) -> None:
        self._function, self._arguments, self._run_time, self._result = function, arguments, run_time, result
        self._ranges: _Ranges = {}
        self._assumed: list[Condition] = []
        self._first = _Trial(arguments, run_time, {})

    def region(self) -> Region | None:
        """None if the function does not even take the stand-ins for the call's own values."""
        if not self._gives_result(self._first):
            return None
        for name, value in self._first.read.items():
            if type(value) is float:
                self._widen(name, None)
            elif type(value) is int and not self._widen(name, (_LOWEST, _HIGHEST)):
                low = _farthest(value, _LOWEST, functools.partial(self._stretch, name, value))
                _farthest(value, _HIGHEST, functools.partial(self._stretch, name, low))
        bounds = [each for item in self._first.read.items() for each in _bounds(*item, self._ranges)]
        return Region(list(dict.fromkeys(bounds + self._assumed)), self._first.region.unchecked)

    def _gives_result(self, trial: _Trial) -> bool:
        try:
            found = self._function(trial)
            return type(found) is type(self._result) and bool(found == self._result)
        except Split:
            raise
        except (Undecided, Exception):
            return False

    def _stretch(self, name: str, one_end: int, other_end: int) -> bool:
        return self._widen(name, (min(one_end, other_end), max(one_end, other_end)))

    def _widen(self, name: str, ends: tuple[int, int] | None) -> bool:
        """Takes the range if the function gives the result all over it, and reads nothing more for that."""
        pieces, assumed = [self._ranges | {name: ends}], []
        for _ in range(_MAX_RUNS):
            piece = pieces.pop()
            trial = _Trial(self._arguments, self._run_time, piece)
            try:
                if not self._gives_result(trial) or not trial.reads_no_more_than(self._first):
                    return False
                assumed += trial.region.conditions
            except Split as split:
                low, high = cast(tuple[int, int], piece[split.name])
                pieces += [piece | {split.name: half} for half in ((split.last + 1, high), (low, split.last))]
            if not pieces:
                self._ranges[name], self._assumed = ends, assumed
                return True
        return False


def region_of(
    function: _Function, arguments: Mapping[str, Any], run_time: Collection[str], result: Any
) -> Region:
    """Gives a region around `arguments` in which `function` gives `result`.

    Only the arguments that `run_time` names may vary. An array is anything that has a `data_ptr`.
    """
    if region := _Search(function, arguments, run_time, result).region():
        return region
    given = [name for name in arguments if name in run_time]
    leaves = {leaf: value for name in given for leaf, value, _ in leaves_of(name, arguments[name])}
    arrays = {name for name, value in leaves.items() if hasattr(value, "data_ptr")}
    return Region([each for item in leaves.items() for each in _bounds(*item, {})], arrays)
