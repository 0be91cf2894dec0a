"""What the recorder needs of a network. `torch_network` provides it for PyTorch."""

from dataclasses import dataclass
from typing import Protocol

from .graph import Code, Graph, Span
from .model import Origin
from .rows import Port, Rows


@dataclass
class Memory:
    """The device memory that a capture's graph may point into. No two spans overlap."""

    ports: list[Span]  # The inputs, and then the outputs.
    # What was allocated during the capture. It holds nothing when a pass starts.
    scratch: list[Span]
    # Each allocation that is older than the capture and still alive, such as a tensor of weights.
    lasting: list[Span]


class Capture(Protocol):
    """The network's graph for one number of rows. While it lives, no other capture gets its memory."""

    graph: Graph
    memory: Memory
    outputs: list[Port]
    # The indexes of the outputs whose results are whole tensors, and not views of larger ones.
    whole_outputs: list[int]

    def run(self, inputs: Rows) -> Rows:
        """Replays the graph."""


class Network(Protocol):
    inputs: list[Port]
    example: Rows
    origin: Origin | None

    def capture(self, size: int) -> Capture:
        """Raises ExportError for a network that cannot be captured, or that draws random numbers."""

    def call(self, inputs: Rows) -> Rows:
        """Runs the network without a graph."""

    def move(self) -> set[int]:
        """Moves what it can of the lasting memory, and gives the new addresses.

        The captures so far cannot run afterwards.
        """

    def read(self, span: Span) -> bytes: ...

    def read_variables(self, code: Code) -> dict[str, bytes]:
        """Gives what Code.variables should hold now."""

    def waiting_twin(self, code: Code, symbol: str) -> Code | None:
        """Gives the code of that kernel as `early_start.with_wait` changes it, if its PTX is known."""
