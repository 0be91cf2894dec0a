"""A connection to the daemon."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._buffer import Buffer, Shape, to_shape
from ._elements import STORED, to_published, type_name
from ._model import Model
from ._model_saving import to_buffer, to_ports
from ._native import Batch, Kernel, Ticket
from ._tuning import Candidates, Progress, Tuning, run_tuning, to_batches
from ._values import Device, invalid

Path = str | os.PathLike[str]


class Published(Mapping[str, Buffer]):
    """Read-only tensors by name. They stay good when the name is published again."""

    __module__ = "gantry"

    def __init__(self, connection: _native.Connection, name: str) -> None:
        self._opened, memory, tensors = connection.open(name)
        self._tensors = {key: Buffer(memory, at, dtype, shape) for key, at, dtype, shape, _ in tensors}
        self._stored_types = {key: stored_type for key, _, _, _, stored_type in tensors}

    def stored_type(self, name: str) -> str:
        """Gives the safetensors name of a tensor's type, such as "F8_E4M3", if Gantry lacks it, or else "".

        Such a tensor's buffer holds its bytes as u8, or complex numbers as a last dimension of two f32.
        """
        return self._stored_types[name]

    def __getitem__(self, name: str) -> Buffer:
        return self._tensors[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tensors)

    def __len__(self) -> int:
        return len(self._tensors)


class Client:
    """Its batches run in order. Threads that share one take turns; to overlap, each opens its own."""

    __module__ = "gantry"

    def __init__(self, connection: _native.Connection) -> None:
        self._connection = connection

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees all that it holds in the daemon. Otherwise that happens when the last of its handles goes."""
        self._connection.close()

    @property
    def device(self) -> Device:
        return Device(*self._connection.device())

    @property
    def reconnections(self) -> int:
        return self._connection.reconnections()

    def fileno(self) -> int:
        """After a `Ticket.poll()` that gives False, this becomes readable when a batch ends."""
        return self._connection.descriptor()

    def kernel(
        self,
        code: str | bytes = "",
        *,
        source: Path = "",
        entry: str = "",
        params: Sequence[str] = (),
        dynamic: Sequence[str] = (),
        options: Sequence[str] = (),
        headers: Mapping[str, str | bytes] | None = None,
        include_dirs: Iterable[Path] = (),
        variables: Mapping[str, Any] | None = None,
        name: str = "",
        compiler: Literal["auto", "nvrtc", "nvcc"] = "auto",
        orders_itself: bool = False,
        keep_restrict: bool = False,
        cap_variants: bool = False,
        insert_wait: bool = False,
        no_replay: bool = False,
    ) -> Kernel:
        """Takes CUDA C++, a compiled module or a bundle, or a path as `source`. First use compiles it.

        Each of `variables` is the value of a __constant__ variable, as a NumPy array or scalar, or as bytes.
        """
        if isinstance(include_dirs, str | bytes | os.PathLike):
            raise TypeError(f"include_dirs takes a list of folders, such as [{include_dirs!r}]")
        return self._connection.kernel(
            code=code,
            source=os.fsencode(source),
            entry=entry,
            params=params,
            dynamic=dynamic,
            options=options,
            headers=dict(headers or {}),
            include_dirs=[os.fsencode(folder) for folder in include_dirs],
            variables=dict(variables or {}),
            name=name,
            compiler=compiler,
            orders_itself=orders_itself,
            keep_restrict=keep_restrict,
            cap_variants=cap_variants,
            insert_wait=insert_wait,
            no_replay=no_replay,
        )

    def reload(self, kernel: Kernel, code: str | bytes = "", *, source: Path = "") -> None:
        """Gives the kernel new code for later batches. If it does not compile, the old code stays."""
        self._connection.reload(kernel, code=code, source=os.fsencode(source))

    def evict(self, kernel: Kernel) -> int:
        """Drops the kernel's variants from the daemon's cache, and says how many there were."""
        return self._connection.evict(kernel)

    def buffer(self, shape: Shape, dtype: Any, *, host: bool = False, name: str = "") -> Buffer:
        """Gives zeros. A host buffer is memory that both the program and the device reach.

        The buffer is labelled with its name and its type; see `label()`.
        """
        extents, element = to_shape(shape), type_name(dtype)
        size = math.prod(extents) * STORED[element].itemsize
        if not all(0 <= value < 2**63 for value in (*extents, size)):
            raise invalid(f"a buffer cannot have shape {extents}")
        memory = self._connection.allocate(size, host)
        self._connection.label(memory, name, element)
        return Buffer(memory, 0, element, extents)

    def array(self, values: ArrayLike, dtype: Any = None, *, host: bool = False, name: str = "") -> Buffer:
        """Gives a buffer with a copy of the values, by default of their own type."""
        given = np.asarray(values)
        buffer = self.buffer(given.shape, given.dtype if dtype is None else dtype, host=host, name=name)
        buffer.write(values)
        return buffer

    def label(self, buffer: Buffer, name: str = "", dtype: Any = None) -> None:
        """Names the whole of a view's buffer for errors and saved jobs, or changes the type that it holds.

        A checked client looks for NaNs only in buffers of floats. What is left out stays as it was.
        """
        memory = to_buffer(buffer, "label")._memory
        self._connection.label(memory, name, "" if dtype is None else type_name(dtype))

    def publish(self, name: str, tensors: Path | Mapping[str, Any], *, identity: str = "") -> int:
        """Gives the new generation.

        It takes a model file, a .safetensors or .npy file, the .index.json of shards, or NumPy or PyTorch
        arrays by name. An administrator may publish for another `identity`, such as "uid:1000".
        """
        if isinstance(tensors, Mapping):
            arrays, stored_types = {}, {}
            for key, array in tensors.items():
                arrays[key], stored_types[key] = to_published(array)
            return self._connection.publish_arrays(name, arrays, stored_types, identity)
        if not isinstance(tensors, str | os.PathLike):
            raise TypeError(f"publish takes a path or a dict of arrays, not {type(tensors).__name__}")
        return self._connection.publish_file(name, os.fsencode(tensors), identity)

    def unpublish(self, name: str, *, identity: str = "") -> None:
        """Frees the name. Clients that have weights open keep their last generation."""
        self._connection.unpublish(name, identity)

    def save_model(
        self,
        path: Path,
        *,
        inputs: Mapping[str, Buffer],
        outputs: Mapping[str, Buffer],
        sizes: Mapping[int, Batch],
        weights: Iterable[Buffer] = (),
        ranges: Mapping[str, tuple[int, int]] | None = None,
        sample_inputs: Mapping[str, ArrayLike] | None = None,
        sample_outputs: Mapping[str, ArrayLike] | None = None,
        tolerance: float = 0.01,
    ) -> None:
        """Writes a model file. For each number of rows, `sizes` has the batch that computes that many.

        The first dimension of an input or an output counts its rows. The file keeps what the buffers in
        `weights` and any published buffers hold now. Every other buffer is scratch memory.
        """
        _native.save_model(
            self._connection,
            os.fsencode(path),
            to_ports("input", inputs, ranges or {}, sample_inputs or {}),
            to_ports("output", outputs, {}, sample_outputs or {}),
            [to_buffer(buffer, "weights") for buffer in weights],
            dict(sizes),
            tolerance,
        )

    def save_job(self, path: Path, batch: Batch) -> None:
        """Writes a job file that runs the batch, and beside it a folder with its kernels and buffers.

        The buffers are saved as they are once the batches so far are done. The batch does not run.
        """
        _native.save_job(self._connection, os.fsencode(path), batch)

    def open(self, name: str) -> Published:
        return Published(self._connection, name)

    def model(self, name: str) -> Model:
        """Opens a model that is published for this client's identity."""
        return Model(self._connection, name)

    def submit(
        self,
        batch: Batch,
        *,
        report: bool = False,
        safe_to_retry: bool = False,
        start_within: float | None = None,
        profile: bool = False,
    ) -> Ticket:
        """Queues the batch, which may then be changed. It is dropped unless it starts in time.

        `profile` asks for a report too, which then has each item's time.
        """
        return self._connection.submit(batch, report, safe_to_retry, start_within, profile)

    def specialize(self, batch: Batch) -> Ticket:
        """Compiles the batch's launches, and runs nothing. The ticket has a report."""
        return self._connection.specialize(batch)

    def prepare(self, batch: Batch) -> Ticket:
        """Also validates the batch and builds its graph."""
        return self._connection.prepare(batch)

    def tune(
        self,
        candidates: Candidates,
        build: Callable[..., object] | None = None,
        *,
        tolerance: float | None = None,
        outputs: Iterable[Buffer] = (),
        store_dir: Path = "",
        remeasure: bool = False,
        time_limit: float = 10,
        patience: float = 3,
        progress: Progress | None = None,
    ) -> Tuning:
        """Finds the fastest candidate whose outputs agree with the first's. The buffers do not change.

        The candidates are batches. With `build`, they are dicts of settings, or one dict of lists for every
        combination, and `build(batch, **settings)` fills each one's batch. `progress(stage, done, total)`
        must not use the client. Times are in seconds.
        """
        if isinstance(outputs, Buffer):
            outputs = [outputs]
        return run_tuning(
            self._connection,
            to_batches(candidates, build),
            progress,
            outputs=[to_buffer(output, "outputs") for output in outputs],
            tolerance=tolerance,
            store_dir=os.fsencode(store_dir),
            remeasure=remeasure,
            time_limit=time_limit,
            patience=patience,
        )


def connect(
    runtime_dir: Path = "",
    *,
    address: str = "",
    transport: Literal["auto", "shm", "grpc"] = "auto",
    on_miss: Literal["wait", "fallback"] = "wait",
    spin: float | None = None,
    own_domain: bool = False,
    high_priority: bool = False,
    batch_time_limit: float | None = None,
    reconnect: bool = True,
    keepalive: float | None = None,
    tls_certificate: Path = "",
    tls_key: Path = "",
    tls_ca: Path = "",
    gpu: int | None = None,
    check: bool = False,
    allow_nan: bool = False,
) -> Client:
    """Uses shared memory unless it is given an address. Times are in seconds.

    With `check`, a batch fails at the first item that writes outside a buffer or, unless `allow_nan`, makes a
    new NaN.
    """
    connection = _native.connect(
        runtime_dir=os.fsencode(runtime_dir),
        address=address,
        transport=transport,
        on_miss=on_miss,
        spin=spin,
        own_domain=own_domain,
        high_priority=high_priority,
        batch_time_limit=batch_time_limit,
        reconnect=reconnect,
        keepalive=keepalive,
        tls_certificate=os.fsencode(tls_certificate),
        tls_key=os.fsencode(tls_key),
        tls_ca=os.fsencode(tls_ca),
        gpu=gpu,
        check=check,
        allow_nan=allow_nan,
    )
    return Client(connection)
