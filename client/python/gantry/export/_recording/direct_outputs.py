"""Lets a pass's last kernel write its result straight into an output, which saves the copy after it."""

import operator
import re
from collections.abc import Collection

from .model import SCRATCH, CopyItem, Item, LaunchItem, Place

# PyTorch's kernels that write the same places whatever the data. Another kernel might fill an output in the
# proof and leave part of it alone later, and that part would hold the answer of an earlier caller.
_WRITES_ALIKE = re.compile(
    r"_ZN2at6native(\d+(vectorized|unrolled)_elementwise_kernel|.*\dCatArrayBatchedCopy)|.*\dsoftmax_warp_forward"
)


def write_directly(items: list[Item], whole_outputs: Collection[int]) -> list[Item]:
    """Gives items that the proof must still test, since an earlier kernel may have written the result too.

    `whole_outputs` has the buffers of the outputs that are copies of a whole tensor, and not of a view.
    """
    at = max((index for index, item in enumerate(items) if not isinstance(item, CopyItem)), default=0)
    last = items[at] if items else None
    if not isinstance(last, LaunchItem) or not _WRITES_ALIKE.match(last.launch.symbol):
        return items
    for index, copy in enumerate(items[at + 1 :], at + 1):
        if isinstance(copy, CopyItem) and copy.source.buffer == SCRATCH and copy.to.buffer in whole_outputs:
            moved = [each._replace(place=_after(copy, each.place)) for each in last.relocations]
            # A kernel with a second pointer into its result reads there, as one that works in place does.
            if sum(map(operator.ne, moved, last.relocations)) == 1:
                return [
                    *items[:at],
                    LaunchItem(last.launch, moved),
                    *items[at + 1 : index],
                    *items[index + 1 :],
                ]
    return items


def _after(copy: CopyItem, place: Place) -> Place:
    """Gives where the copy puts the byte at `place`, or `place` if it does not copy that byte."""
    offset = place.offset - copy.source.offset
    if place.buffer != copy.source.buffer or not 0 <= offset < copy.size:
        return place
    return Place(copy.to.buffer, copy.to.offset + offset)
