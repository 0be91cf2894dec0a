"""The child process that proves a recording on a GPU. It loads the driver, and nothing of PyTorch."""

import ctypes
import pickle
from pathlib import Path
from typing import Any

from cuda.bindings import driver as cu
from cuda.bindings import nvrtc

from .. import children
from ..graph import Code, Launch
from ..proof import Pass, prove
from .driver import call, read_memory

_DeviceAttribute = cu.CUdevice_attribute
_FunctionAttribute = cu.CUfunction_attribute
_LaunchAttribute = cu.CUlaunchAttributeID
_Access = cu.CUmemAccess_flags


class CudaDevice:
    """A proof.Device that loads and launches kernels as the daemon does. It frees nothing."""

    def __init__(self, gpu: int) -> None:
        call(cu.cuInit, 0)
        self._gpu = gpu
        self._device = call(cu.cuDeviceGet, gpu)
        call(cu.cuCtxSetCurrent, call(cu.cuDevicePrimaryCtxRetain, self._device))
        # This kind of stream keeps its order with the copies of write().
        self._stream = call(cu.cuStreamCreate, 0)
        self._memory: dict[int, tuple[int, Any]] = {}  # The size and the handle, by address.
        self._modules: dict[Code, Any] = {}
        self._functions: dict[tuple[Code, str], Any] = {}

    def allocate(self, size: int) -> int:
        kind = cu.CUmemAllocationProp()
        kind.type = cu.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
        self._place_on_gpu(kind.location)
        least = cu.CUmemAllocationGranularity_flags.CU_MEM_ALLOC_GRANULARITY_MINIMUM
        unit = call(cu.cuMemGetAllocationGranularity, kind, least)
        size = max(-(-size // unit), 1) * unit
        address = int(call(cu.cuMemAddressReserve, size, 0, 0, 0))
        self._memory[address] = size, call(cu.cuMemCreate, size, kind, 0)
        self._map(address, _Access.CU_MEM_ACCESS_FLAGS_PROT_READWRITE)
        return address

    def protect(self, address: int) -> None:
        call(cu.cuCtxSynchronize)
        # The daemon's read-only memory is a mapping that was never writable, so this makes one too.
        call(cu.cuMemUnmap, address, self._memory[address][0])
        self._map(address, _Access.CU_MEM_ACCESS_FLAGS_PROT_READ)

    def write(self, address: int, data: bytes) -> None:
        call(cu.cuMemcpyHtoD, address, data, len(data))

    def read(self, address: int, size: int) -> bytes:
        return read_memory(address, size)

    def copy(self, to: int, source: int, size: int) -> None:
        call(cu.cuMemcpyDtoDAsync, to, source, size, self._stream)

    def fill(self, to: int, size: int, pattern: int, pattern_bytes: int) -> None:
        fill = {1: cu.cuMemsetD8Async, 2: cu.cuMemsetD16Async, 4: cu.cuMemsetD32Async}[pattern_bytes]
        call(fill, to, pattern, size // pattern_bytes, self._stream)

    def launch(self, launch: Launch, params: list[bytes]) -> None:
        config = cu.CUlaunchConfig()
        config.gridDimX, config.gridDimY, config.gridDimZ = launch.grid
        config.blockDimX, config.blockDimY, config.blockDimZ = launch.block
        config.sharedMemBytes = launch.shared_bytes
        config.hStream = self._stream
        function = self._function(launch)
        must_state = call(
            cu.cuFuncGetAttribute, _FunctionAttribute.CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET, function
        )
        attributes = _attributes_of(launch, bool(must_state))
        config.attrs, config.numAttrs = attributes, len(attributes)
        pointers = (ctypes.c_char_p * len(params))(*params)
        call(cu.cuLaunchKernelEx, config, function, ctypes.addressof(pointers), 0)

    def record(self, work: Pass) -> Pass:
        call(
            cu.cuStreamBeginCapture, self._stream, cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        )
        work()
        graph = call(cu.cuGraphInstantiate, call(cu.cuStreamEndCapture, self._stream), 0)

        def replay() -> None:
            call(cu.cuGraphLaunch, graph, self._stream)
            call(cu.cuStreamSynchronize, self._stream)

        return replay

    def _place_on_gpu(self, location: Any) -> None:
        location.type = cu.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
        location.id = self._gpu

    def _map(self, address: int, flags: Any) -> None:
        size, handle = self._memory[address]
        call(cu.cuMemMap, address, size, 0, handle, 0)
        access = cu.CUmemAccessDesc()
        self._place_on_gpu(access.location)
        access.flags = flags
        call(cu.cuMemSetAccess, address, size, [access], 1)

    def _attribute(self, name: str) -> int:
        return int(
            call(
                cu.cuDeviceGetAttribute,
                getattr(_DeviceAttribute, f"CU_DEVICE_ATTRIBUTE_{name}"),
                self._device,
            )
        )

    def _module(self, code: Code) -> Any:
        if code not in self._modules:
            major, minor = (self._attribute(f"COMPUTE_CAPABILITY_{part}") for part in ("MAJOR", "MINOR"))
            module = call(
                cu.cuModuleLoadData, code.data if code.is_cubin else _compile(code.data, f"sm_{major}{minor}")
            )
            for symbol, value in code.variables.items():
                self.write(int(call(cu.cuModuleGetGlobal, module, symbol.encode())[0]), value)
            self._modules[code] = module
        return self._modules[code]

    def _function(self, launch: Launch) -> Any:
        key = launch.code, launch.symbol
        if key not in self._functions:
            function = call(cu.cuModuleGetFunction, self._module(launch.code), launch.symbol.encode())
            static = call(
                cu.cuFuncGetAttribute, _FunctionAttribute.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function
            )
            settings = {
                "MAX_DYNAMIC_SHARED_SIZE_BYTES": self._attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN") - static
            }
            if self._attribute("CLUSTER_LAUNCH"):
                settings["NON_PORTABLE_CLUSTER_SIZE_ALLOWED"] = 1
            for name, value in settings.items():
                call(
                    cu.cuFuncSetAttribute,
                    function,
                    getattr(_FunctionAttribute, f"CU_FUNC_ATTRIBUTE_{name}"),
                    value,
                )
            self._functions[key] = function
        return self._functions[key]


def _attributes_of(launch: Launch, must_state_cluster: bool) -> list[Any]:
    attributes = []

    def add(name: str) -> Any:
        attributes.append(cu.CUlaunchAttribute())
        attributes[-1].id = getattr(_LaunchAttribute, f"CU_LAUNCH_ATTRIBUTE_{name}")
        return attributes[-1].value

    if launch.pdl:
        add("PROGRAMMATIC_STREAM_SERIALIZATION").programmaticStreamSerializationAllowed = 1
    if launch.cooperative:
        add("COOPERATIVE").cooperative = 1
    if launch.cluster != (1, 1, 1) or must_state_cluster:
        extents = add("CLUSTER_DIMENSION").clusterDim
        extents.x, extents.y, extents.z = launch.cluster
    return attributes


def _compile(source: bytes, target: str) -> bytes:
    program = call(nvrtc.nvrtcCreateProgram, source, b"source.cu", 0, [], [])
    call(nvrtc.nvrtcCompileProgram, program, 1, [f"--gpu-architecture={target}".encode()])
    cubin = bytearray(call(nvrtc.nvrtcGetCUBINSize, program))
    call(nvrtc.nvrtcGetCUBIN, program, cubin)
    return bytes(cubin)


def _prove_in(folder: Path, gpu: int) -> None:
    recording = pickle.loads((folder / children.RECORDING).read_bytes())
    with (folder / children.WEIGHTS).open("r+b") as weights:
        prove(recording, weights, CudaDevice(gpu))
    (folder / children.RECORDING).write_bytes(pickle.dumps(recording))


if __name__ == "__main__":
    children.serve(_prove_in)
