"""A recorded model, as docs/model-files.md describes one, and the answers that prove it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from .graph import Launch
from .rows import Port, Rows

# The indexes of a model's buffers. A buffer for each input and then for each output follows these two.
WEIGHTS = 0
SCRATCH = 1
FIRST_PORT = 2


class Place(NamedTuple):
    buffer: int
    offset: int = 0


class Relocation(NamedTuple):
    """The 8 bytes at `position` in the parameter with index `param` are the address of `place`."""

    param: int
    position: int
    place: Place


@dataclass(frozen=True)
class LaunchItem:
    launch: Launch
    relocations: list[Relocation]

    def params_at(self, bases: list[int]) -> list[bytes]:
        """Gives the parameters for buffers that start at these addresses."""
        params = [bytearray(param) for param in self.launch.params]
        for param, position, (buffer, offset) in self.relocations:
            params[param][position : position + 8] = (bases[buffer] + offset).to_bytes(8, "little")
        return [bytes(param) for param in params]


class CopyItem(NamedTuple):
    source: Place
    to: Place
    size: int


class FillItem(NamedTuple):
    to: Place
    size: int
    pattern: int
    pattern_bytes: int


Item = LaunchItem | CopyItem | FillItem


class Derived(NamedTuple):
    """Up to `size` bytes of the weights, which `item` computes from other weights."""

    item: LaunchItem
    place: Place
    size: int


class Origin(NamedTuple):
    """What a model was recorded on."""

    architecture: str  # "sm_90"
    gpu: str
    cuda_version: int  # 13000 stands for 13.0.
    framework: str


@dataclass
class Model:
    """It lacks only the bytes of its weights, which may be many, and so lie in a file."""

    inputs: list[Port]
    outputs: list[Port]
    origin: Origin | None
    sizes: dict[int, list[Item]] = field(default_factory=dict)
    weights_bytes: int = 0
    scratch_bytes: int = 0
    # One row of each input and then of each output. An output's is empty if it is not to be compared.
    sample: list[bytes] = field(default_factory=list)
    tolerance: float = 0

    def buffer_sizes(self) -> list[int]:
        ports = [max(self.sizes) * port.row_bytes for port in self.inputs + self.outputs]
        return [self.weights_bytes, self.scratch_bytes, *ports]


class Case(NamedTuple):
    """Some rows, and the answer of the network's own graph for that many rows."""

    inputs: Rows
    outputs: Rows
    # For each output, how far a right answer can be from this one. It is 0 unless the graph's answers vary.
    slack: list[float]


@dataclass
class Recording:
    model: Model
    cases: dict[int, list[Case]] = field(default_factory=dict)  # By size.
    # By size, other lists of items that may be faster. The proof chooses among them.
    candidates: dict[int, list[list[Item]]] = field(default_factory=dict)
    derived: list[Derived] = field(default_factory=list)  # Candidates need these. The proof computes them.
    seconds: dict[int, float] = field(default_factory=dict)  # By size. The proof measures them.
