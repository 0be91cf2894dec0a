from collections.abc import Iterable, Sequence
from typing import Any, Literal, SupportsFloat, SupportsIndex, TypeAlias

from typing_extensions import Buffer as BytesLike

from ._buffer import Buffer
from ._client import Published
from ._model_saving import Port
from ._values import Report

NO_HINT: int
EQUALS_ONE: int

_Dimensions: TypeAlias = SupportsIndex | tuple[SupportsIndex, ...] | list[int]

class Kernel:
    @property
    def name(self) -> str: ...
    @property
    def params(self) -> list[str]: ...

class Struct:
    def __init__(self, data: BytesLike, pointers: dict[int, Buffer]) -> None:
        """The 8 bytes at each offset in `pointers` become the address of that buffer's first element."""

class Batch:
    def __init__(self) -> None: ...
    def launch(
        self,
        kernel: Kernel,
        *args: Buffer | SupportsFloat | BytesLike | Struct | None,
        grid: _Dimensions = 1,
        block: _Dimensions = 1,
        shared_bytes: int = 0,
        hints: dict[str, int] | None = None,
        unchecked_hints: bool = False,
        pdl: bool = False,
        cluster: _Dimensions = 1,
        cooperative: bool = False,
    ) -> None:
        """One argument for each declared parameter, constants included."""
    def copy(self, source: Buffer, to: Buffer) -> None:
        """Copies all of `source` to the start of `to`."""
    def fill(self, to: Buffer, value: SupportsFloat) -> None: ...
    def fill_addresses(self, to: Buffer, targets: Iterable[Buffer | None] | Buffer) -> None:
        """Stores the targets' addresses at the start of a buffer of u64. One Buffer stands for its rows."""
    def matmul(
        self,
        a: Buffer,
        b: Buffer,
        out: Buffer,
        *,
        bias: Buffer | None = None,
        activation: Literal["relu", "gelu"] | None = None,
        alpha: float = 1.0,
        beta: float = 0.0,
    ) -> None:
        """out = activation(alpha * a @ b + beta * out + bias)"""
    def clear(self) -> None: ...
    def __len__(self) -> int: ...

class Ticket:
    def wait(self, timeout: float | None = None) -> None:
        """Raises the batch's error, or TimeoutError."""
    def poll(self) -> bool:
        """Whether the batch has ended. Raises its error."""
    def report(self) -> Report:
        """Waits, and says how each launch resolved, and for a profiled batch what each item took."""
    @property
    def printed(self) -> str:
        """What a checked batch's kernels printed, once the batch has been seen to succeed or to fail."""
    @property
    def warnings(self) -> list[str]:
        """The remarks on a checked batch, from the same time on."""
    def generation(self, published: Published) -> int:
        """Waits, and gives the generation that the batch saw."""
    def _model_generation(self) -> int: ...

class Memory:
    @property
    def host(self) -> bool: ...

class Opened: ...

class View:
    def __init__(
        self, memory: Memory, offset: int, dtype: str, shape: Sequence[int], strides: Sequence[int], /
    ) -> None: ...
    @property
    def contiguous(self) -> bool: ...
    @property
    def _reach(self) -> int: ...
    def _export(self) -> Any: ...
    def _read(self, into: Any) -> None: ...
    def _write(self, values: Any, /) -> None: ...

class Connection:
    def close(self) -> None: ...
    def device(self) -> tuple[str, str, str, bool, int, int]: ...
    def descriptor(self) -> int: ...
    def reconnections(self) -> int: ...
    def kernel(self, **spec: object) -> Kernel: ...
    def reload(self, kernel: Kernel, /, **spec: object) -> None: ...
    def evict(self, kernel: Kernel, /) -> int: ...
    def allocate(self, size: int, host: bool, /) -> Memory: ...
    def label(self, memory: Memory, name: str, dtype: str, /) -> None: ...
    def publish_arrays(
        self, name: str, arrays: dict[str, Any], stored_types: dict[str, str], identity: str, /
    ) -> int: ...
    def publish_file(self, name: str, path: bytes, identity: str, /) -> int: ...
    def unpublish(self, name: str, identity: str, /) -> None: ...
    def open(self, name: str, /) -> tuple[Opened, Memory, list[tuple[str, int, str, list[int], str]]]: ...
    def submit(
        self, batch: Batch, report: bool, safe_to_retry: bool, start_within: float | None, profile: bool
    ) -> Ticket: ...
    def specialize(self, batch: Batch, /) -> Ticket: ...
    def prepare(self, batch: Batch, /) -> Ticket: ...

_Described: TypeAlias = list[tuple[str, str, tuple[int, ...], tuple[int, int] | None]]

class ModelHandle:
    def __init__(self, connection: Connection, name: str, /) -> None: ...
    def describe(self) -> tuple[_Described, _Described, list[int]]: ...
    def start(
        self,
        inputs: dict[str, Any],
        outputs: dict[str, Any],
        size: int,
        start_within: float | None,
        wait: bool,
    ) -> Ticket: ...

def save_model(
    connection: Connection,
    path: bytes,
    inputs: list[Port],
    outputs: list[Port],
    weights: list[Buffer],
    sizes: dict[int, Batch],
    tolerance: float,
    /,
) -> None: ...
def save_job(connection: Connection, path: bytes, batch: Batch, /) -> None: ...

class TuneMonitor:
    def take(self) -> list[tuple[str, int, int]]: ...
    def stop(self) -> None: ...

def tune(
    connection: Connection,
    monitor: TuneMonitor,
    batches: list[Batch],
    outputs: list[Buffer],
    tolerance: float | None,
    store_dir: bytes,
    remeasure: bool,
    time_limit: float,
    patience: float,
) -> tuple[int, list[tuple[int, str, float, bool]], bool, bool, list[str]]: ...
def connect(**options: object) -> Connection: ...
