"""A condition on one of a launch's values, which is an entry of a bundle variant's `when`."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from .._bundle import constant_text

RELATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Condition(NamedTuple):
    name: str
    relation: str
    number: float | None  # None stands for a null pointer.
    modulus: int = 0  # Unless this is 0, the condition is on the value's remainder.

    def __str__(self) -> str:
        subject = f"{self.name} % {self.modulus}" if self.modulus else self.name
        return f"{subject} {self.relation} {'null' if self.number is None else constant_text(self.number)}"

    def holds_for(self, value: Any) -> bool:
        return bool(RELATIONS[self.relation](value % self.modulus if self.modulus else value, self.number))

    def counterexamples(self, value: Any) -> list[Any]:
        """Numbers of the type of `value` that just fail the condition, which `value` meets."""
        if self.number is None:
            return []
        if self.modulus:
            near = [value + 1, value + -value % self.modulus]
        else:
            near = [self.number, self.number + 1, self.number - 1]
        return [other for other in dict.fromkeys(map(type(value), near)) if not self.holds_for(other)]
