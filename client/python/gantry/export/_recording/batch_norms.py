"""Takes the kernels out of a pass that only prepare a batch norm's mean and deviation from its weights.

Where PyTorch does not leave batch norm to cuDNN, as for weights in f16, those are two of its three kernels.
"""

import re
from collections.abc import Callable

from .model import SCRATCH, WEIGHTS, Derived, Item, LaunchItem, Place

_BATCH_NORM = re.compile(r"_ZN2at6native\d+batch_norm_transform_input")
# The first parameter of these kernels is their number of elements.
_ELEMENTWISE = re.compile(r"_ZN2at6native\d+(vectorized_|unrolled_)?elementwise_kernel")
_MOST_ELEMENT_BYTES = 8
_PREPARING_KERNELS = 2


class BatchNorms:
    """Collects the weights that the proof must derive. All sizes share them."""

    def __init__(self, reserve: Callable[[int], Place]) -> None:
        """`reserve` gives a place for so many bytes in the weights."""
        self._reserve = reserve
        self.derived: dict[tuple[int, str, tuple[Place, ...]], Derived] = {}

    def fold(self, items: list[Item]) -> list[Item]:
        """Gives items that the proof must still test, since a later kernel may read those results too."""
        folded: list[Item] = []
        taken = 0
        for item in items:
            if isinstance(item, LaunchItem) and _BATCH_NORM.match(item.launch.symbol):
                for _ in range(min(_PREPARING_KERNELS, len(folded))):
                    before = folded[-1]
                    if not isinstance(before, LaunchItem) or not (result := _prepared(before, item)):
                        break
                    folded.pop()
                    taken += 1
                    item = _redirected(item, result, self._derive(taken, before, result))
            folded.append(item)
        return folded

    def _derive(self, number: int, item: LaunchItem, result: Place) -> Place:
        # Two layers can have equal weights and different epsilons, so the kernel's number is in the key.
        sources = tuple(each.place for each in item.relocations if each.place != result)
        key = number, item.launch.symbol, sources
        if key not in self.derived:
            size = _MOST_ELEMENT_BYTES * int.from_bytes(item.launch.params[0], "little")
            place = self._reserve(size)
            self.derived[key] = Derived(_redirected(item, result, place), place, size)
        return self.derived[key].place


def _prepared(item: LaunchItem, norm: LaunchItem) -> Place | None:
    """Gives the place of an argument of `norm` that `item` computes from weights alone, if it does."""
    others = [each.place for each in item.relocations if each.place.buffer != WEIGHTS]
    if not _ELEMENTWISE.match(item.launch.symbol) or len(others) != 1 or others[0].buffer != SCRATCH:
        return None
    return others[0] if any(each.place == others[0] for each in norm.relocations) else None


def _redirected(item: LaunchItem, old: Place, new: Place) -> LaunchItem:
    relocations = [each._replace(place=new) if each.place == old else each for each in item.relocations]
    return LaunchItem(item.launch, relocations)
