"""PyTorch's side of the scenarios "torch" and "torch_mps". It speaks in lines, as bench/peer.h describes.

usage: rival.py export|alone|crowd NETWORK FOLDER
"""

import contextlib
import multiprocessing
import struct
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import networks
import torch

NETWORKS = {
    "tower": networks.tower,
    "compiled": networks.compiled_tower,
    "encoder": networks.encoder,
    "bert": networks.bert,
}
SIZES = (1, 8, 32, 64, 256)
QUESTIONS = 64
MOST_CHECKED = 82
WARM_UP_SECONDS = 0.02


def make(name: str) -> networks.Made:
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    return NETWORKS[name]()


def draw_rows(example: Any, count: int) -> Any:
    shape = count, *example.shape[1:]
    if example.is_floating_point():
        return torch.randn(shape, dtype=example.dtype, device="cuda")
    return torch.randint(networks.BERT_TOKENS, shape, device="cuda")


def export(name: str, folder: Path) -> None:
    """Writes the model and its questions, and prints the seconds that the export took."""
    from gantry.export import export_torch

    network, example = make(name)
    rows = draw_rows(example, QUESTIONS)
    write_questions(folder / f"{name}.questions", rows, torch.cat([network(row[None]) for row in rows]))
    ranges = {} if example.is_floating_point() else {"input": (0, networks.BERT_TOKENS - 1)}
    start = time.monotonic()
    with contextlib.redirect_stdout(sys.stderr):
        export_torch(network, folder / f"{name}.model", example, sizes=SIZES, ranges=ranges)
    print(time.monotonic() - start, flush=True)


def write_questions(path: Path, rows: Any, answers: Any) -> None:
    """Writes the file that bench/calls/questions.h reads. No answer may pass for that of another row."""
    outputs = answers[0].numel()
    checked = min(outputs, MOST_CHECKED)
    wanted = answers.flatten(1)[:, :: outputs // checked][:, :checked].double().cpu()
    nearest = torch.cdist(wanted, wanted).fill_diagonal_(torch.inf).amin(dim=1)
    with path.open("wb") as file:
        file.write(struct.pack("4Q", rows[0].nbytes, outputs, answers.element_size(), checked))
        for row, numbers, distance in zip(rows.cpu(), wanted, nearest, strict=True):
            file.write(struct.pack(f"{1 + checked}d", distance / 2, *numbers) + row.numpy().tobytes())


class Caller:
    """Answers one row that lies in pinned memory, into pinned memory, in each way that a user might."""

    def __init__(self, name: str) -> None:
        self._network, example = make(name)
        torch.cuda.set_stream(torch.cuda.Stream())
        self._row = draw_rows(example, 1)
        for _ in range(3):
            self._wanted = self._network(self._row).cpu()
        self._input, self._output = self._row.cpu().pin_memory(), self._wanted.pin_memory()
        stream, event = torch.cuda.current_stream(), torch.cuda.Event(blocking=True)
        whole, inner = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        with torch.cuda.graph(whole, stream=stream):
            self._eager()
        with torch.cuda.graph(inner, stream=stream):
            answer = self._network(self._row)

        def copy_outside() -> None:
            self._row.copy_(self._input, non_blocking=True)
            inner.replay()
            self._output.copy_(answer, non_blocking=True)

        def sleep() -> None:
            event.record(stream)
            event.synchronize()

        self._ways: dict[str, tuple[Callable[[], None], Callable[[], None]]] = {
            "graph": (whole.replay, stream.synchronize),
            "graph_blocking": (whole.replay, sleep),
            "graph_copies_outside": (copy_outside, stream.synchronize),
            "eager": (self._eager, stream.synchronize),
        }

    def times(self, way: str, start: float, end: float) -> list[float]:
        """Calls until `end`, and gives the seconds of each call that began from `start` on."""
        issue, wait = self._ways[way]
        self._output.zero_()
        # A process of a crowd may get no CPU until `end`, and must still have an answer to check.
        issue()
        wait()
        times = []
        while (began := time.monotonic()) < end:
            issue()
            wait()
            if began >= start:
                times.append(time.monotonic() - began)
        if not torch.allclose(self._output, self._wanted, rtol=0.01, atol=0.01):
            sys.exit(f"the way '{way}' gives a wrong answer")
        return times

    def _eager(self) -> None:
        self._row.copy_(self._input, non_blocking=True)
        self._output.copy_(self._network(self._row), non_blocking=True)


def alone(name: str) -> None:
    """Answers each line "WAY SECONDS" with the microseconds of each call."""
    caller = Caller(name)
    print("ready", flush=True)
    for way, seconds in map(str.split, sys.stdin):
        start = time.monotonic() + WARM_UP_SECONDS
        print(*(f"{1e6 * each:.2f}" for each in caller.times(way, start, start + float(seconds))), flush=True)


def serve_in_crowd(name: str, orders: Connection) -> None:
    torch.set_num_threads(1)
    caller = Caller(name)
    orders.send(0)
    for order in iter(orders.recv, None):
        orders.send(len(caller.times(*order)))


def crowd(name: str) -> None:
    """Answers each line "WAY SECONDS PROCESSES" with the calls a second of all those processes together."""
    # The processes are forked before CUDA starts, so that they share the time of the imports. Importing
    # PyTorch's compiler here would start CUDA.
    if name == "bert":
        __import__("transformers.models.bert.modeling_bert")
    forking = multiprocessing.get_context("fork")
    callers: list[Any] = []
    print("ready", flush=True)
    try:
        for way, seconds, count in map(str.split, iter(input, "end")):
            before = len(callers)
            while len(callers) < int(count):
                ours, theirs = forking.Pipe()
                forking.Process(target=serve_in_crowd, args=(name, theirs)).start()
                theirs.close()
                callers.append(ours)
            for caller in callers[before:]:
                caller.recv()
            start = time.monotonic() + 3 * WARM_UP_SECONDS
            for caller in callers[: int(count)]:
                caller.send((way, start, start + float(seconds)))
            print(sum(caller.recv() for caller in callers[: int(count)]) / float(seconds), flush=True)
    finally:
        # This process cannot end before its callers do, and MPS can suffer from a client that is killed.
        for caller in callers:
            with contextlib.suppress(BrokenPipeError):
                caller.send(None)


if __name__ == "__main__":
    role, network, kept = sys.argv[1:]
    if role == "export":
        export(network, Path(kept))
    else:
        {"alone": alone, "crowd": crowd}[role](network)
