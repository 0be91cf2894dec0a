"""Replays a recorded model as the daemon would, and compares its answers with the network's own."""

import contextlib
import functools
import itertools
import statistics
import time
from collections.abc import Callable
from typing import BinaryIO, Protocol

import numpy as np

from ..._elements import STORED
from .._call import ExportError
from .checks import find_mismatch
from .graph import Launch
from .model import FIRST_PORT, SCRATCH, WEIGHTS, Case, CopyItem, FillItem, Item, Place, Recording

# Bytes of this value make a NaN of every floating-point type.
_POISON = 0xFF
_PIECE_BYTES = 64 << 20
_TIMED_PASSES = 21
# A later candidate has more changes, and wins unless it is clearly slower. If noise decided, two exports of
# one network would differ in their code, and swapping them would disturb the daemon's other clients.
_TIE = 1.03

# Runs all items of one size.
Pass = Callable[[], None]


class DeviceError(Exception):
    """The device refused an operation, or a kernel faulted."""


class Device(Protocol):
    """Runs operations in the order of the calls. Any method may raise DeviceError for an earlier one."""

    def allocate(self, size: int) -> int: ...
    def protect(self, address: int) -> None:
        """Makes an allocation read-only."""

    def write(self, address: int, data: bytes) -> None: ...
    def read(self, address: int, size: int) -> bytes: ...
    def copy(self, to: int, source: int, size: int) -> None: ...
    def fill(self, to: int, size: int, pattern: int, pattern_bytes: int) -> None: ...
    def launch(self, launch: Launch, params: list[bytes]) -> None:
        """Launches with `params` in place of the launch's own."""

    def record(self, work: Pass) -> Pass:
        """Makes a graph of the copies, fills and launches of `work`, which has run before.

        The result replays that graph, and waits for its end.
        """


def prove(recording: Recording, weights: BinaryIO, device: Device) -> None:
    """Raises ExportError unless every size gives the answers of its cases.

    It also writes the derived weights to `weights`, puts the best candidate that gives those answers in
    the model, and notes the times.
    """
    model = recording.model
    replay = _Replay(recording, weights, device)
    graphs = {}
    for size, cases in recording.cases.items():
        graphs[size] = replay.rehearse(size, model.sizes[size], cases[0])
        for candidate in recording.candidates.get(size, []):
            with contextlib.suppress(ExportError):
                graph = replay.rehearse(size, candidate, cases[0])
                # An integer that is left unwritten can happen to be the poison, but not zero as well.
                for _, fill, case in itertools.product(range(_TIMED_PASSES // 2), (_POISON, 0), cases):
                    replay.check(size, graph, case, fill)
                seconds, to_beat = _time(graph, graphs[size])
                if seconds < to_beat * _TIE:
                    model.sizes[size], graphs[size] = candidate, graph
    for size, cases in sorted(recording.cases.items(), reverse=True):
        for case in cases[1:]:
            replay.check(size, graphs[size], case)
        (recording.seconds[size],) = _time(graphs[size])


def _time(*graphs: Pass) -> list[float]:
    """Gives the median seconds of each graph. The graphs take turns."""
    times: list[list[float]] = [[] for _ in graphs]
    for _ in range(_TIMED_PASSES):
        for graph, own in zip(graphs, times, strict=True):
            start = time.perf_counter()
            graph()
            own.append(time.perf_counter() - start)
    return list(map(statistics.median, times))


class _Replay:
    """A model's buffers on a device."""

    def __init__(self, recording: Recording, weights: BinaryIO, device: Device) -> None:
        self._model = model = recording.model
        self._device = device
        self._bases = [device.allocate(size) for size in model.buffer_sizes()]
        for offset in range(0, model.weights_bytes, _PIECE_BYTES):
            device.write(self._bases[WEIGHTS] + offset, weights.read(_PIECE_BYTES))
        for item, place, size in recording.derived:
            self._run(item)
            weights.seek(place.offset)
            weights.write(device.read(self._address(place), size))
        device.protect(self._bases[WEIGHTS])

    def rehearse(self, size: int, items: list[Item], case: Case) -> Pass:
        """Checks the items on scratch memory that is spoilt, and gives their graph."""
        direct = functools.partial(self._run_all, items)
        self._device.fill(self._bases[SCRATCH], self._model.scratch_bytes, _POISON, 1)
        self.check(size, direct, case)
        return self._device.record(direct)

    def check(self, size: int, run: Pass, case: Case, fill: int = _POISON) -> None:
        """Fills the outputs with that byte first."""
        outputs = self._model.outputs
        ports = self._bases[FIRST_PORT:]
        answers = list(zip(outputs, ports[len(case.inputs) :], strict=True))
        try:
            for rows, address in zip(case.inputs, ports, strict=False):
                self._device.write(address, rows.tobytes())
            for port, address in answers:
                self._device.fill(address, size * port.row_bytes, fill, 1)
            run()
            got = [self._device.read(address, size * port.row_bytes) for port, address in answers]
        except DeviceError as error:
            raise ExportError(
                f"size {size} fails when it is replayed without PyTorch: {error}. A kernel may use memory "
                "that Gantry cannot replay, such as the host's, another library's or a table of addresses, "
                "or write to a tensor that outlives the call. Keep all data in tensors, and make those that "
                "change inside the call"
            ) from None
        answer = [
            np.frombuffer(data, STORED[port.type]).reshape(size, *port.shape)
            for port, data in zip(outputs, got, strict=True)
        ]
        if wrong := find_mismatch(outputs, case, answer):
            raise ExportError(
                f"size {size} gives another '{wrong.name}' when it is replayed without PyTorch. A kernel may "
                "read memory that nothing has written, as from torch.empty(), or memory that is not a "
                "tensor's. Give every tensor its values, and keep all data in tensors"
            )

    def _address(self, place: Place) -> int:
        return self._bases[place.buffer] + place.offset

    def _run_all(self, items: list[Item]) -> None:
        for item in items:
            self._run(item)

    def _run(self, item: Item) -> None:
        if isinstance(item, CopyItem):
            self._device.copy(self._address(item.to), self._address(item.source), item.size)
        elif isinstance(item, FillItem):
            self._device.fill(self._address(item.to), item.size, item.pattern, item.pattern_bytes)
        else:
            self._device.launch(item.launch, item.params_at(self._bases))
