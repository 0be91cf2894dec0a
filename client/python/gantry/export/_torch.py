"""Makes a model file of a PyTorch network. The package `_recording` does the work."""

import operator
import os
import pickle
import tempfile
from collections.abc import Callable, Iterable, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ._call import ExportError
from ._files import replacing

_MOST_SIZES = 32
_MOST_ROWS = 65536
_NEEDED = ("torch", "numpy", "cloudpickle", "cuda", "elftools", "zstandard")


def export_torch(
    network: Callable[..., Any],
    path: str | os.PathLike[str],
    example: Any,
    *,
    sizes: Iterable[int] = (1, 4, 8, 16, 32, 64, 128, 256),
    ranges: Mapping[str, tuple[int, int]] | None = None,
) -> None:
    """Records a module or a function on the current GPU, proves the recording, and writes a model file.

        export_torch(net.eval(), "go.model", torch.randn(1, 16, 9, 9))

    `example` is a tensor, or a dict of tensors by argument name. The first dimension of each input and each
    output counts the rows. `sizes` are the numbers of rows that the daemon can run at once. `ranges` gives
    the lowest and the highest value of integer inputs, which the daemon then checks.

    The network itself is left as it is. ExportError names what keeps it from being a model, and any file at
    `path` is then unchanged. docs/pytorch.md has the rules.
    """
    if missing := [name for name in _NEEDED if not find_spec(name)]:
        raise ImportError(
            f"export_torch needs {', '.join(missing)}; install Gantry's package with the extra [torch]"
        )
    import torch

    from ._recording import children
    from ._recording.model_file import write_model
    from ._recording.torch_request import Request

    if not callable(network):
        raise ExportError(
            f"the network has the type {type(network).__name__}, and must be a module or a function"
        )
    by_keyword = isinstance(example, Mapping)
    tensors = dict(example) if by_keyword else {"input": example}
    request = Request(
        network, tensors, by_keyword, _checked_ranges(tensors, ranges or {}), _checked_sizes(sizes)
    )
    if not torch.cuda.is_available():
        raise ExportError(
            "PyTorch finds no GPU, and recording needs one of the architecture that will serve the model"
        )
    gpu = next((each.device.index for each in tensors.values() if each.is_cuda), torch.cuda.current_device())

    with replacing(path) as file, tempfile.TemporaryDirectory(prefix="gantry-export-") as name:
        folder = Path(name)
        print("Starting the recorder", flush=True)
        request.save(folder / children.NETWORK)
        children.run_child(f"{__package__}._recording.torch_network", folder, gpu)
        print("Proving the recording without PyTorch", flush=True)
        children.run_child(f"{__package__}._recording.cuda.replay", folder, gpu)
        print("Compressing", flush=True)
        with (
            (folder / children.RECORDING).open("rb") as saved,
            (folder / children.WEIGHTS).open("rb") as weights,
        ):
            recording = pickle.load(saved)
            write_model(recording.model, weights, file)
    for size, seconds in sorted(recording.seconds.items()):
        print(f"{size:>6} {'row ' if size == 1 else 'rows'} {seconds * 1e6:>9,.0f} us")
    print(
        f"Wrote {os.fspath(path)}: {os.path.getsize(path) / 2**20:.1f} MiB, for "
        f"{recording.model.origin.architecture}"
    )


def _checked_sizes(sizes: Iterable[int]) -> list[int]:
    try:
        checked = sorted({operator.index(size) for size in sizes})
    except TypeError:
        checked = []
    if not 1 <= len(checked) <= _MOST_SIZES or checked[0] < 1 or checked[-1] > _MOST_ROWS:
        raise ExportError(
            f"sizes must list 1 to {_MOST_SIZES} numbers of rows, each from 1 to {_MOST_ROWS}, not {sizes!r}"
        )
    return checked


def _checked_ranges(
    example: dict[str, Any], ranges: Mapping[str, tuple[int, int]]
) -> dict[str, tuple[int, int]]:
    """Checks the example too."""
    import numpy as np

    from ._recording.torch_tensors import describe, to_array

    shape = getattr(next(iter(example.values()), None), "shape", ())
    ports = {port.name: port for port in describe("input", example, max(shape[0], 1) if shape else 1)}
    checked = {}
    for name, bounds in ranges.items():
        if name not in ports or ports[name].type[0] not in "iu":
            raise ExportError(
                f"ranges names '{name}', which is not an integer input; the inputs are {list(ports)}"
            )
        values = to_array(example[name])
        try:
            low, high = checked[name] = operator.index(bounds[0]), operator.index(bounds[1])
        except (TypeError, IndexError):
            raise ExportError(
                f"the range of '{name}' must be its lowest and its highest integer, not {bounds!r}"
            ) from None
        limits = np.iinfo(values.dtype)
        if not limits.min <= low <= values.min() <= values.max() <= high <= min(limits.max, 2**63 - 1):
            raise ExportError(
                f"the range of '{name}', {low} to {high}, must fit {ports[name].type} and hold the example's "
                f"values, {values.min()} to {values.max()}"
            )
    return checked
