"""The child process that records a PyTorch network. It provides the protocols of `network`."""

import contextlib
import dataclasses
import gc
import os
import pickle
import sys
import traceback
from pathlib import Path
from typing import Any

import torch

from .._call import ExportError
from . import children
from .cuda.assembler import assemble
from .cuda.driver import read_memory
from .cuda.modules import Modules
from .cuda.nodes import read_graph
from .early_start import with_wait
from .graph import Code, Span
from .model import Origin
from .network import Memory
from .proof import DeviceError
from .recorder import record
from .rows import Rows, repeat
from .torch_request import Request
from .torch_tensors import describe, name_outputs, to_array, to_tensor
from .triton_cache import find_ptx

# Libraries choose, compile and load their kernels in the first calls.
_WARM_UP_CALLS = 3
_FIRST_WITH_PDL = (9, 0)
# The allocator's records give this for memory that belongs to no graph.
_NO_POOL = (0, 0)
_LAYERS_THAT_TRAIN = (torch.nn.modules.batchnorm._NormBase, torch.nn.modules.dropout._DropoutNd)


def _span_of(tensor: Any) -> Span:
    return Span(tensor.data_ptr(), tensor.nbytes)


def _cause_of(error: BaseException) -> str:
    """Gives an error's first line, and the last place outside PyTorch and Gantry that it passed through."""
    ours = tuple(f"{folder}{os.sep}" for folder in (Path(torch.__file__).parent, Path(__file__).parent))
    frames = [
        each for each in traceback.extract_tb(error.__traceback__) if not each.filename.startswith(ours)
    ]
    place = f", at {frames[-1].filename}:{frames[-1].lineno}" if frames else ""
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}{place}"


class TorchCapture:
    """A network.Capture. Its graph reads tensors of its own, and ends by copying the results into others."""

    def __init__(self, network: "TorchNetwork", size: int) -> None:
        self._ports = network.inputs
        self._inputs = network.to_tensors(repeat(network.example, size))
        for _ in range(_WARM_UP_CALLS):
            generator = torch.cuda.get_rng_state()
            results = network.forward(self._inputs)
        if not torch.equal(generator, torch.cuda.get_rng_state()):
            raise ExportError(
                "the network draws random numbers, which a model would repeat in every pass. Turn dropout "
                "off, and take any other random numbers as an input or draw them in the caller"
            )
        self.outputs = describe("output", results, size)
        self._outputs = [
            torch.empty(each.shape, dtype=each.dtype, device="cuda") for each in results.values()
        ]
        self.whole_outputs = [
            index
            for index, each in enumerate(results.values())
            if each.untyped_storage().nbytes() == each.nbytes
        ]
        del results
        self._graph = self._capture(network, size)
        self.graph = read_graph(self._graph.raw_cuda_graph(), network.modules)
        self.memory = self._find_memory(network)

    def run(self, inputs: Rows) -> Rows:
        for port, tensor, rows in zip(self._ports, self._inputs, inputs, strict=True):
            tensor.copy_(to_tensor(port, rows, "cpu"))
        self._graph.replay()
        return [to_array(tensor) for tensor in self._outputs]

    def _capture(self, network: "TorchNetwork", size: int) -> Any:
        graph = torch.cuda.CUDAGraph(keep_graph=True)
        # cuBLAS then takes a new workspace during the capture, which makes that scratch memory.
        torch._C._cuda_clearCublasWorkspaces()
        try:
            with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
                for tensor, result in zip(self._outputs, network.run(self._inputs).values(), strict=True):
                    tensor.copy_(result)
        except Exception as error:
            # A failed capture raises again when it ends.
            raise ExportError(
                f"CUDA cannot capture the network at size {size}: {_cause_of(error.__context__ or error)}. A "
                "pass must not wait for the GPU or branch on its data, as with .item(), .cpu(), `if "
                "tensor`, nonzero() and indexing by a mask, nor make a tensor from the host's data. Use "
                "torch.where(), and make constants once"
            ) from None
        torch._C._cuda_clearCublasWorkspaces()
        return graph

    def _find_memory(self, network: "TorchNetwork") -> Memory:
        memory = Memory([_span_of(tensor) for tensor in self._inputs + self._outputs], [], [])
        network.port_tensors += self._inputs + self._outputs
        ports = {tensor.data_ptr() for tensor in network.port_tensors}
        for segment in torch.cuda.memory_snapshot():
            pool = tuple(segment["segment_pool_id"])
            if pool == tuple(self._graph.pool()):
                memory.scratch.append(Span(segment["address"], segment["total_size"]))
            elif pool == _NO_POOL and segment["device"] == torch.cuda.current_device():
                memory.lasting += [
                    Span(block["address"], block["requested_size"])
                    for block in segment["blocks"]
                    if block["state"] == "active_allocated" and block["address"] not in ports
                ]
        return memory


class TorchNetwork:
    """A network.Network."""

    def __init__(self, request: Request, modules: Modules) -> None:
        self._request = request
        self.modules = modules
        self._twins: dict[Code, Code | None] = {}
        # The inputs and outputs of all captures so far. They stay where they are, so that no two share an
        # address.
        self.port_tensors: list[Any] = []
        self.example = [to_array(tensor) for tensor in request.example.values()]
        self.inputs = [
            dataclasses.replace(port, range=request.ranges.get(port.name))
            for port in describe("input", request.example, len(self.example[0]))
        ]
        major, minor = map(int, str(torch.version.cuda).split(".")[:2])
        self.origin: Origin | None = Origin(
            "sm_{}{}".format(*torch.cuda.get_device_capability()),
            torch.cuda.get_device_name(),
            1000 * major + 10 * minor,
            f"PyTorch {torch.__version__}",
        )

    def capture(self, size: int) -> TorchCapture:
        return TorchCapture(self, size)

    def call(self, inputs: Rows) -> Rows:
        return [to_array(tensor) for tensor in self.forward(self.to_tensors(inputs)).values()]

    def move(self) -> set[int]:
        torch.cuda.synchronize()
        gc.collect()
        tensors = [each for each in gc.get_objects() if type(each) in (torch.Tensor, torch.nn.Parameter)]
        plain = [
            each
            for each in tensors
            if each.is_cuda
            and each.layout == torch.strided
            and torch._C._has_storage(each)
            # Tracing can leave such wrappers behind, and asking for their address is an error.
            and not torch._is_functional_tensor(each)
        ]
        storages = {storage.data_ptr(): storage for storage in (each.untyped_storage() for each in plain)}
        for tensor in self.port_tensors:
            storages.pop(tensor.data_ptr(), None)
        moved = set()
        for address, storage in storages.items():
            if storage.resizable():
                # This copies to a new allocation, which all tensors of the storage follow.
                storage.resize_(storage.nbytes())
                moved |= {storage.data_ptr()} - {address}
        return moved

    def read(self, span: Span) -> bytes:
        return read_memory(*span)

    def read_variables(self, code: Code) -> dict[str, bytes]:
        return self.modules.changed_variables(code)

    def waiting_twin(self, code: Code, symbol: str) -> Code | None:
        if code not in self._twins:
            self._twins[code] = None
            ptx = (
                find_ptx(code.data, symbol) if torch.cuda.get_device_capability() >= _FIRST_WITH_PDL else None
            )
            if ptx and (waiting := with_wait(ptx)):
                # A driver can be older than Triton's PTX, and the kernel then stays as it is.
                with contextlib.suppress(DeviceError):
                    self._twins[code] = Code(assemble(waiting), code.variables)
        return self._twins[code]

    def to_tensors(self, inputs: Rows) -> list[Any]:
        return [to_tensor(port, rows, "cuda") for port, rows in zip(self.inputs, inputs, strict=True)]

    def run(self, tensors: list[Any]) -> dict[str, Any]:
        """Calls the network, and gives its outputs by name."""
        network = self._request.network
        by_name = dict(zip(self._request.example, tensors, strict=True))
        return name_outputs(network(**by_name) if self._request.by_keyword else network(*tensors))

    def forward(self, tensors: list[Any]) -> dict[str, Any]:
        """Does as run() does, but waits for the GPU and turns the network's own errors into ExportError."""
        try:
            results = self.run(tensors)
            torch.cuda.synchronize()
        except ExportError:
            raise
        except Exception as error:
            raise ExportError(
                f"the network fails on {len(tensors[0])} rows: {_cause_of(error)}. It must take any of the "
                "sizes, with its weights on the GPU, and any value in `ranges`"
            ) from None
        return results


def _record_in(folder: Path, gpu: int) -> None:
    modules = Modules(int(str(torch.version.cuda).split(".")[0]))
    torch.cuda.set_device(gpu)
    request = Request.load(folder / children.NETWORK)
    if isinstance(request.network, torch.nn.Module) and not any(
        p.is_cuda for p in request.network.parameters()
    ):
        request.network.cuda()
    if "torch._dynamo" in sys.modules:
        # Each size gets kernels of its own, unless torch.compile() was told otherwise.
        torch._dynamo.config.automatic_dynamic_shapes = False
        torch._dynamo.config.recompile_limit += 2 * len(request.sizes)
    torch.cuda.synchronize()
    try:
        with (
            torch.no_grad(),
            torch.cuda.stream(torch.cuda.Stream()),
            torch.autocast("cuda", request.autocast, enabled=request.autocast is not None),
            (folder / children.WEIGHTS).open("wb") as weights,
        ):
            recording = record(TorchNetwork(request, modules), request.sizes, weights, print)
    except ExportError as refusal:
        layers = (each for each in gc.get_objects() if issubclass(type(each), _LAYERS_THAT_TRAIN))
        if layer := next((each for each in layers if each.training), None):
            advice = f"Its {type(layer).__name__} is in training mode, so call .eval() on the network first"
            raise ExportError(f"{refusal}. {advice}") from None
        raise
    with (folder / children.RECORDING).open("wb") as file:
        pickle.dump(recording, file)


if __name__ == "__main__":
    children.serve(_record_in)
