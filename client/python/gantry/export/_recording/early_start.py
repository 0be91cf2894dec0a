"""Lets kernels whose PTX is known start before the launch ahead of them has ended, which is PDL."""

import dataclasses
import re
from collections.abc import Callable

from .graph import Code
from .model import Item, LaunchItem

_BODY = re.compile(r"\.entry\b[^{]*\{")
# The kernel waits first, so the one after it can never run beside the one before it.
_WAIT = "\n\tgriddepcontrol.wait;\n\tgriddepcontrol.launch_dependents;"


def with_wait(ptx: str) -> str | None:
    """Has each kernel begin by waiting for the launch ahead. Gives None for PTX that uses PDL already."""
    if "griddepcontrol" in ptx:
        return None
    # The assembler may move a load that is marked as not coherent above the wait.
    coherent = re.sub(r"(\bld\.global(?:\.[\w:]+)*?)\.nc\b", r"\1", ptx)
    return _BODY.sub(lambda start: start[0] + _WAIT, coherent)


def start_early(items: list[Item], waiting_twin: Callable[[Code, str], Code | None]) -> list[Item]:
    """Gives the items with each code that has one replaced by its twin, whose kernels begin by waiting."""
    early: list[Item] = []
    for item in items:
        if isinstance(item, LaunchItem) and (twin := waiting_twin(item.launch.code, item.launch.symbol)):
            pdl = bool(early) and isinstance(early[-1], LaunchItem) and not item.launch.cooperative
            item = LaunchItem(dataclasses.replace(item.launch, code=twin, pdl=pdl), item.relocations)
        early.append(item)
    return early
