"""Captures a network at each size, tests its behaviour, and makes a model of it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import BinaryIO

import numpy as np

from .._call import ExportError
from . import checks
from .addresses import TO, Located, locate
from .batch_norms import BatchNorms
from .direct_outputs import write_directly
from .early_start import start_early
from .graph import Launch, Span, Transfer
from .layout import Layout
from .model import FIRST_PORT, Case, Item, Model, Recording
from .network import Capture, Network
from .rows import Port, Rows, invent, repeat

# The proof replays each size once on scratch memory that is spoilt, and once after the other sizes.
_CASES = 2
# Two small inputs can happen to write the same bytes, so a small size is watched on this many rows more.
_WATCHED_ROWS = 6


def record(
    network: Network, sizes: Sequence[int], weights: BinaryIO, show: Callable[[str], None]
) -> Recording:
    """Writes the model's weights to `weights`, and tells `show` of its progress.

    It captures each size twice. The first capture is tested, and shows by its addresses which bytes of the
    second are addresses too. The second becomes the model's.
    """
    random = np.random.default_rng(0)

    def new_rows(count: int, scaled: bool = True) -> Rows:
        return invent(network.inputs, network.example, count, random, scaled)

    # The largest size comes first, since it shows best that rows depend on each other.
    firsts: dict[int, tuple[Capture, Case]] = {}
    outputs: list[Port] = []
    for size in sorted(sizes, reverse=True):
        show(f"Testing size {size}")
        capture = network.capture(size)
        outputs = outputs or capture.outputs
        _check_same_outputs(outputs, capture.outputs, size)
        case = checks.make_case(capture, new_rows(size))
        checks.check_rows_apart(capture, case, new_rows(size))
        if any(port.is_floating for port in network.inputs):
            # A network that compares its input with a value, as in `board == 1`, sees nothing in scaled rows.
            checks.check_rows_apart(capture, case, new_rows(size, scaled=False))
        checks.check_whole(network, capture, case)
        firsts[size] = capture, case

    moved = network.move()
    model = Model(network.inputs, outputs, network.origin)
    recording = Recording(model)
    layout = Layout(model, weights)
    batch_norms = BatchNorms(layout.reserve)
    sample = [each[:1] for each in network.example]
    sample_answers = {}
    for size in sorted(sizes):
        show(f"Recording size {size}")
        capture = network.capture(size)
        first, first_case = firsts.pop(size)
        nodes = locate(capture, first, moved)
        cases = [new_rows(size) for _ in range(_CASES)]
        more = [new_rows(size) for _ in range(_WATCHED_ROWS // size)]
        contents, written = _watch_memory(network, capture, nodes, cases + more)
        checks.check_repeats(capture, first_case)
        layout.add_size(size, nodes, capture.memory.ports, contents, written)
        recording.cases[size] = [checks.make_case(capture, inputs) for inputs in cases]
        for case in recording.cases[size]:
            checks.check_telling(outputs, case)
        whole_outputs = [FIRST_PORT + len(network.inputs) + index for index in capture.whole_outputs]
        recording.candidates[size] = _candidates(
            model.sizes[size],
            batch_norms.fold,
            partial(start_early, waiting_twin=network.waiting_twin),
            partial(write_directly, whole_outputs=whole_outputs),
        )
        sample_answers[size] = capture.run(repeat(sample, size))

    recording.derived = list(batch_norms.derived.values())
    answer, model.tolerance = checks.choose_sample(outputs, sample_answers)
    model.sample = [each.tobytes() for each in sample] + answer
    return recording


def _candidates(items: list[Item], *changes: Callable[[list[Item]], list[Item]]) -> list[list[Item]]:
    """Gives the items after each combination of the changes that makes a difference."""
    found = [items]
    for change in changes:
        found += [changed for changed in map(change, found) if changed not in found]
    return found[1:]


def _check_same_outputs(wanted: list[Port], found: list[Port], size: int) -> None:
    def listed(ports: list[Port]) -> str:
        return ", ".join(f"'{port.name}' ({port.type} {list(port.shape)})" for port in ports)

    if found != wanted:
        raise ExportError(
            f"a row's outputs are {listed(wanted)} at the largest size, but {listed(found)} at size {size}. "
            "Their names, types and shapes must not depend on the number of rows"
        )


def _watch_memory(
    network: Network, capture: Capture, nodes: list[Located], inputs: list[Rows]
) -> tuple[dict[Span, bytes], set[Span]]:
    """Gives the contents of the lasting memory that the nodes point into, and the spans that a pass writes.

    It also notes the values of the modules' variables.
    """
    lasting = set(capture.memory.lasting)
    used = {pointer.span for each in nodes for pointer in each.pointers.values()} & lasting
    codes = {each.node.code for each in nodes if isinstance(each.node, Launch)}

    capture.run(inputs[0])
    contents = {span: network.read(span) for span in used}
    for code in codes:
        code.variables = network.read_variables(code)

    written: set[Span] = set()
    for others in inputs[1:]:
        capture.run(others)
        written |= {span for span in used - written if network.read(span) != contents[span]}
    written |= {each.pointers[TO].span for each in nodes if isinstance(each.node, Transfer)} & lasting
    for code in codes:
        if changed := code.variables.items() ^ network.read_variables(code).items():
            raise ExportError(
                f"a pass changes the variable '{min(changed)[0]}' of a CUDA module, which all passes would "
                "share. Have the kernel keep that value in a tensor which each call makes anew"
            )

    # Memory that a pass only works in holds the same again after the same inputs.
    capture.run(inputs[0])
    for span in written:
        if network.read(span) != contents[span]:
            raise ExportError(
                f"the network keeps state in a tensor of {span.size} bytes, which changes with each call. "
                + checks.KEEPS_STATE
            )
    return contents, written
