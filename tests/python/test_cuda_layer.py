"""What export_torch asks of CUDA, through NVIDIA's real bindings, with stand_in_cuda.cpp as the driver."""

import contextlib
import ctypes
import dataclasses
import io
import os
import shutil
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

from cuda.bindings import driver as cu
from gantry.export import ExportError
from gantry.export._recording.cuda.assembler import assemble
from gantry.export._recording.cuda.driver import call, read_memory
from gantry.export._recording.cuda.modules import Modules, initial_values
from gantry.export._recording.cuda.nodes import read_graph
from gantry.export._recording.cuda.replay import CudaDevice
from gantry.export._recording.graph import Code, Launch, Transfer
from gantry.export._recording.layout import PITCHED
from gantry.export._recording.proof import DeviceError, prove
from gantry.export._recording.recorder import record
from simulated import ROW_BYTES, Network

KERNELS = """
__device__ int zero, five = 5, hidden = 3, *pointer = &five;
__constant__ int constant = 9;
extern "C" __global__ void plain(int* out) { *out = zero + *pointer + constant + hidden + VERSION; }
extern "C" __global__ void paired() {}
"""
PARAMS = struct.pack("i", 7), struct.pack("2q", 22, 33)
Kind = cu.CUgraphNodeType


def setUpModule():
    global stand_in
    nvcc = shutil.which("nvcc")
    toolkit = Path(nvcc or "/").resolve().parent.parent
    if not nvcc or not all((toolkit / "include" / name).exists() for name in ("cuda.h", "cupti.h")):
        raise unittest.SkipTest("no CUDA toolkit with CUPTI's headers")
    os.environ.setdefault("CUDA_HOME", str(toolkit))  # The bindings find NVRTC there.
    source = Path(__file__).resolve().with_name("stand_in_cuda.cpp")
    unittest.enterModuleContext(contextlib.chdir(unittest.enterModuleContext(tempfile.TemporaryDirectory())))
    Path("kernels.cu").write_text(KERNELS)
    for version in (1, 2):
        command = [nvcc, "-cubin", "-arch=sm_90", f"-DVERSION={version}", "-o", f"{version}.cubin"]
        subprocess.run([*command, "kernels.cu"], check=True)
    # A library that is loaded answers to its soname from then on, even where the real one is installed.
    for name, inputs in [("libcuda.so.1", [source]), ("libcupti.so.13", ["libcuda.so.1"])]:
        flags = [
            "-std=c++20",
            "-shared",
            "-fPIC",
            f"-I{toolkit}/include",
            f"-Wl,--no-as-needed,-soname,{name}",
        ]
        subprocess.run(["c++", *flags, *inputs, "-o", name], check=True)
        stand_in = ctypes.CDLL(os.path.abspath(name))
    stand_in.load.restype = stand_in.make_graph.restype = ctypes.c_void_p
    stand_in.take_log.restype = ctypes.c_char_p


def load(path="1.cubin", how="cuLibraryLoadData"):
    return stand_in.load(path.encode(), how.encode())


def take_log():
    return stand_in.take_log().decode().splitlines()


def variable(name):
    return int(call(cu.cuModuleGetGlobal, 0, name.encode())[0])


def set_variable(name, value):
    call(cu.cuMemcpyHtoD, variable(name), struct.pack("i", value), 4)


class Reading(unittest.TestCase):
    def setUp(self):
        self.modules = Modules(13)

    def read(self, module, symbol="plain", last=Kind.CU_GRAPH_NODE_TYPE_EMPTY):
        function = int(call(cu.cuModuleGetFunction, module, symbol.encode()))
        return read_graph(stand_in.make_graph(ctypes.c_void_p(function), int(last)), self.modules).in_line()

    def test_each_kind_of_node_is_described(self):
        line = self.read(load())
        launch = Launch(line[0].code, "plain", PARAMS, (2, 3, 4), (5, 6, 7), shared_bytes=800)
        wanted = [
            dataclasses.replace(launch, cooperative=True),
            dataclasses.replace(launch, cluster=(2, 3, 1), pdl=True),
            Transfer(0x7F0000002000, 0x7F0000001104, 64, height=3, to_pitch=0x80, source_pitch=0x100),
            Transfer(0x7F0000003000, 0xABCD, 10, pattern_bytes=2),
        ]
        self.assertEqual(line, wanted)
        self.assertEqual(launch.code.data, Path("1.cubin").read_bytes())

    def test_a_cluster_may_come_from_the_kernel(self):
        self.assertEqual(self.read(load(), "paired")[0].cluster, (2, 1, 1))

    def test_another_kind_of_node_is_refused_by_name(self):
        with self.assertRaisesRegex(ExportError, "a node of the kind HOST,"):
            self.read(load(), last=Kind.CU_GRAPH_NODE_TYPE_HOST)

    def test_kernels_of_one_name_are_told_apart_by_their_modules(self):
        for how in ("cuModuleLoad", "cuModuleLoadData", "cuModuleLoadDataEx"):
            with self.subTest(how):
                modules = {path: load(path, how) for path in ("1.cubin", "2.cubin")}
                for path, module in modules.items():
                    self.assertEqual(self.read(module)[0].code.data, Path(path).read_bytes())

    def test_a_kernel_whose_code_was_not_seen_is_refused(self):
        with self.assertRaisesRegex(ExportError, "kernel unseen was not seen being loaded"):
            self.read(load(), "unseen")

    def test_only_variables_that_the_host_has_changed_are_saved(self):
        code = self.read(load())[0].code
        initial = {name: int.from_bytes(value, "little") for name, value in initial_values(code.data)}
        self.assertEqual(initial, {"zero": 0, "five": 5, "hidden": 3, "constant": 9})
        self.assertEqual(self.modules.changed_variables(code), {})
        for name in ("zero", "constant"):
            set_variable(name, 1)
            self.addCleanup(set_variable, name, initial[name])
        one = struct.pack("i", 1)
        self.assertEqual(self.modules.changed_variables(code), {"zero": one, "constant": one})


class Replaying(unittest.TestCase):
    def setUp(self):
        self.device = CudaDevice(0)
        self.launch = Launch(
            Code(Path("1.cubin").read_bytes()), "plain", (), (2, 3, 4), (5, 6, 7), shared_bytes=8
        )
        take_log()

    def log_of(self, **changes):
        self.device.launch(dataclasses.replace(self.launch, **changes), list(PARAMS))
        return take_log()

    def test_a_kernel_is_loaded_once_and_launched_with_its_attributes(self):
        line = "plain(7, 22, 33) grid 2x3x4 block 5x6x7 shared 8"
        self.assertEqual(self.log_of(), ["load", "allow shared 232000", "allow clusters 1", line])
        self.assertEqual(
            self.log_of(pdl=True, cooperative=True, cluster=(2, 3, 1)),
            [line + " pdl 1 cooperative 1 cluster 2x3x1"],
        )

    def test_a_cluster_of_one_block_is_stated_to_a_kernel_that_needs_it(self):
        self.assertRegex(self.log_of(symbol="clustered")[-1], "shared 8 cluster 1x1x1$")

    def test_a_module_gets_its_variables(self):
        self.addCleanup(set_variable, "five", 5)
        self.launch.code.variables = {"five": b"abcd"}
        self.log_of()
        self.assertEqual(read_memory(variable("five"), 4), b"abcd")

    def test_source_is_compiled_to_a_cubin(self):
        self.assertEqual(self.log_of(code=PITCHED, symbol="pitched_transfer")[0], "load")

    def test_protected_memory_can_be_read_but_not_written(self):
        address = self.device.allocate(0)
        self.device.write(address, b"a\0c")
        self.device.protect(address)
        self.assertEqual(self.device.read(address, 3), b"a\0c")
        with self.assertRaisesRegex(DeviceError, "cuMemsetD8Async gave CUDA_ERROR_ILLEGAL_ADDRESS"):
            self.device.fill(address, 3, 0, 1)

    def test_recorded_work_runs_only_when_it_is_replayed_and_is_waited_for(self):
        address = self.device.allocate(2)
        line = self.log_of(pdl=True)[-1]

        def work():
            self.device.fill(address, 1, ord("b"), 1)
            self.device.launch(dataclasses.replace(self.launch, pdl=True), list(PARAMS))
            self.device.copy(address + 1, address, 1)

        self.device.write(address, b"aa")
        replay = self.device.record(work)
        self.assertEqual((take_log(), self.device.read(address, 2)), ([], b"aa"))
        replay()
        replay()
        self.assertEqual((take_log(), self.device.read(address, 2)), ([line, "wait"] * 2, b"bb"))

    def test_a_model_of_copies_and_fills_passes_its_proof(self):
        def nodes(rows, x, y, scratch, bias):
            line = [Transfer(scratch, x, rows * ROW_BYTES), Transfer(y, scratch, rows * ROW_BYTES)]
            for row in range(y, y + rows * ROW_BYTES, ROW_BYTES):
                line += [
                    Transfer(row, bias, 4),
                    Transfer(row + 4, 0xC1A00000, 4, 4),
                    Transfer(row + 8, 0xC1A0, 4, 2),
                ]
            return line

        weights = io.BytesIO()
        recording = record(Network(nodes, bias=[10, 20, 30, 40]), [1, 3], weights, lambda line: None)
        prove(recording, io.BytesIO(weights.getvalue()), self.device)
        self.assertEqual(recording.seconds.keys(), {1, 3})


class Assembling(unittest.TestCase):
    def setUp(self):
        take_log()

    def test_the_whole_cubin_outlives_its_link(self):
        self.assertEqual(assemble(".version 8.0"), b"\x7fELF\0.version 8.0")
        self.assertEqual(take_log(), ["unlink"])

    def test_ptx_that_the_driver_refuses_is_an_error_and_leaves_no_link(self):
        with self.assertRaisesRegex(DeviceError, "cuLinkAddData gave CUDA_ERROR_INVALID_PTX"):
            assemble("no PTX")
        self.assertEqual(take_log(), ["unlink"])
