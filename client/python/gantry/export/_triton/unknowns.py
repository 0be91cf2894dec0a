"""Numbers that are only partly known, to run a heuristic on many launches' values at once.

An operation on them gives a result that is right for every value that they stand for, or raises. Where a
result follows from a condition that a bundle can state, the operation assumes the side that the call's own
value is on, and notes the condition.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from .conditions import RELATIONS, Condition

_OPPOSITES = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
# No power or shift is computed with a larger exponent.
_MAX_BITS = 128


class Undecided(BaseException):
    """The result differs among the values. It is no Exception, so that a heuristic does not catch it."""


class Split(Undecided):
    """The result is decided for the argument `name` up to `last`, and again above it."""

    def __init__(self, name: str, last: int) -> None:
        self.name, self.last = name, last


class Argument(NamedTuple):
    """The leaf that an unknown number stands for, its value in the call, and where its conditions go."""

    name: str
    value: Any
    conditions: list[Condition]


class _Unknown:
    def compare(self, relation: str, other: Any) -> bool:
        raise NotImplementedError

    def __eq__(self, other: object) -> bool:
        return other is not None and type(other) is not str and self.compare("==", other)

    def __ne__(self, other: object) -> bool:
        return other is None or type(other) is str or self.compare("!=", other)

    def __lt__(self, other: Any) -> bool:
        return self.compare("<", other)

    def __le__(self, other: Any) -> bool:
        return self.compare("<=", other)

    def __gt__(self, other: Any) -> bool:
        return self.compare(">", other)

    def __ge__(self, other: Any) -> bool:
        return self.compare(">=", other)

    def __bool__(self) -> bool:
        return self.compare("!=", 0)

    def _exactly(self) -> NoReturn:
        raise Undecided

    __index__ = __float__ = __hash__ = __repr__ = _exactly


class Real(_Unknown):
    """A float argument, which may only be compared with known numbers."""

    def __init__(self, argument: Argument) -> None:
        self._argument = argument

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return float

    def compare(self, relation: str, other: Any) -> bool:
        name, value, conditions = self._argument
        # The daemon compares in the parameter's type, so the bound must not vanish or overflow in an f32.
        if type(other) not in (int, float) or not (1e-37 < abs(other) < 1e37 or abs(other) in (0, math.inf)):
            raise Undecided
        result: bool = RELATIONS[relation](value, other)
        conditions.append(Condition(name, relation if result else _OPPOSITES[relation], float(other)))
        return result


def between(low: Any, high: Any, argument: Argument | None = None, factor: int = 1) -> Any:
    """Gives a number from `low` to `high`. With an `argument`, the number is `factor` times that integer."""
    return low if low == high else _Interval(low, high, argument, factor)


def _ends(number: Any) -> tuple[Any, Any]:
    if type(number) is _Interval:
        return number.low, number.high
    if type(number) not in (bool, int, float):
        raise Undecided
    return number, number


def _monotone(operation: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    """Applies an operation that only rises or only falls with one operand while the other is fixed."""
    corners = [operation(a, b) for a in _ends(left) for b in _ends(right)]
    return between(min(corners), max(corners))


def _divide(operation: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    low, high = _ends(right)
    if low <= 0 <= high:
        raise Undecided
    return _monotone(operation, left, right)


def _grow(operation: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    if _ends(left)[0] < 1 or _ends(right)[0] < 0 or _ends(right)[1] > _MAX_BITS:
        raise Undecided
    return _monotone(operation, left, right)


def _bits(number: Any) -> tuple[int, int]:
    """Gives the bits that are set in all of the number's values, and those that may be set in any."""
    low, high = _ends(number)
    if low < 0:
        raise Undecided
    varying = (1 << (low ^ high).bit_length()) - 1
    return low & ~varying, high | varying


class _Interval(_Unknown):
    """An integer argument, or a number that is computed from such arguments."""

    def __init__(self, low: Any, high: Any, argument: Argument | None, factor: int) -> None:
        self.low, self.high, self._argument, self._factor = low, high, argument, factor

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.low)

    def compare(self, relation: str, other: Any) -> bool:
        low, high = _ends(other)
        results: set[bool] = {RELATIONS[relation](a, b) for a in _ends(self) for b in (low, high)}
        overlap = self.low <= high and low <= self.high
        if len(results) == 1 and not (overlap and relation in ("==", "!=")):
            return results.pop()
        if self._argument is None or self._factor != 1 or type(other) is not int:
            raise Undecided
        raise Split(self._argument.name, other if relation in ("<=", ">") or other == self.low else other - 1)

    def __add__(self, other: Any) -> Any:
        return _monotone(operator.add, self, other)

    def __sub__(self, other: Any) -> Any:
        return _monotone(operator.sub, self, other)

    def __rsub__(self, other: Any) -> Any:
        return _monotone(operator.sub, other, self)

    def __neg__(self) -> Any:
        return 0 - self

    def __mul__(self, other: Any) -> Any:
        if type(other) is int and other > 0:
            return between(self.low * other, self.high * other, self._argument, self._factor * other)
        return _monotone(operator.mul, self, other)

    def __floordiv__(self, other: Any) -> Any:
        return _divide(operator.floordiv, self, other)

    def __rfloordiv__(self, other: Any) -> Any:
        return _divide(operator.floordiv, other, self)

    def __truediv__(self, other: Any) -> Any:
        return _divide(operator.truediv, self, other)

    def __mod__(self, other: Any) -> Any:
        if type(other) is not int or not 0 < other < 2**63 or type(self.low) is not int:
            raise Undecided
        if self._argument is None:
            in_one_period = self.low // other == self.high // other
            return between(self.low % other, self.high % other) if in_one_period else between(0, other - 1)
        name, value, conditions = self._argument
        modulus = other // math.gcd(other, self._factor)
        if modulus > 1:
            conditions.append(Condition(name, "!=" if value % modulus else "==", 0, modulus))
        return between(1, other - 1) if value % modulus else 0

    def __and__(self, other: Any) -> Any:
        if type(other) is int and other >= 0 and other & (other + 1) == 0:
            return self % (other + 1)
        (surely, maybe), (other_surely, other_maybe) = _bits(self), _bits(other)
        return between(surely & other_surely, maybe & other_maybe)

    def __or__(self, other: Any) -> Any:
        (surely, maybe), (other_surely, other_maybe) = _bits(self), _bits(other)
        return between(max(surely | other_surely, self.low, _ends(other)[0]), maybe | other_maybe)

    __radd__, __rmul__, __rand__, __ror__ = __add__, __mul__, __and__, __or__

    def __rshift__(self, other: Any) -> Any:
        return _monotone(operator.rshift, self, other)

    def __lshift__(self, other: Any) -> Any:
        return _grow(operator.lshift, self, other)

    def __rlshift__(self, other: Any) -> Any:
        return _grow(operator.lshift, other, self)

    def __rpow__(self, other: Any) -> Any:
        return _grow(operator.pow, other, self)

    def __ceil__(self) -> Any:
        return between(math.ceil(self.low), math.ceil(self.high))

    def __floor__(self) -> Any:
        return between(math.floor(self.low), math.floor(self.high))

    def bit_length(self) -> Any:
        if self.low < 0:
            raise Undecided
        return between(self.low.bit_length(), self.high.bit_length())
