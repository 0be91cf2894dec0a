"""Typed pointers, pointers inside arguments, variables and include folders, over both transports."""

import ctypes
from pathlib import Path

import gantry
import numpy as np
from client_support import ClientTest, setUpModule  # noqa: F401


class Row(ctypes.Structure):
    _fields_ = [("length", ctypes.c_int), ("cells", ctypes.c_void_p)]


class SharedMemory(ClientTest):
    def test_a_typed_pointer_takes_only_contiguous_views_of_its_type(self) -> None:
        code = "__global__ void bump(float* x) { if (x) x[threadIdx.x] += 1; }"
        typed = self.gpu.kernel(code, entry="bump", params=["ptr<f32> x"])
        x = self.gpu.buffer((2, 2), "f32")
        for view in (x[:, 0], x.T):
            with self.assertFails("INVALID_ARGUMENT", "parameter 'x' of bump.*not contiguous"):
                self.batch.launch(typed, view, block=2)
        with self.assertFails("INVALID_ARGUMENT", "'ptr<f32> x', and the buffer holds i32"):
            self.batch.launch(typed, x.view("i32"))
        self.assertEqual(len(self.batch), 0)
        for argument in (x[1], x.view("u8").view("f32")[1:, :], None):
            self.batch.launch(typed, argument, block=2)
        self.batch.launch(self.gpu.kernel(code, entry="bump", params=["ptr x"]), x[:, 0].view("i32"))
        self.run_batch()
        self.assertHolds(x, [[1, 0], [2, 2]])

    def test_a_struct_and_its_batch_keep_their_targets_alive(self) -> None:
        code = """struct Row { int length; int* cells; };
            __global__ void total(Row row, int* sum) {
              while (row.length--) *sum += row.cells[row.length];
            }"""
        total = self.gpu.kernel(code, entry="total", params=["bytes16 row", "ptr<i32> sum"])
        out = self.gpu.buffer(1, "i32")
        row = gantry.Struct(Row(length=2), {Row.cells.offset: self.gpu.array([1, 20, 300], "i32")[1:]})
        self.batch.launch(total, row, out)
        del row
        self.run_batch()
        self.assertHolds(out, [320])

        self.batch.launch(total, gantry.Struct(Row(), {12: out}), out)
        with self.assertFails("INVALID_ARGUMENT", "byte 12 does not lie inside"):
            self.run_batch()
        with self.assertRaisesRegex(TypeError, "pointers takes a Buffer"):
            gantry.Struct(Row(), {8: np.zeros(1)})
        with self.assertRaisesRegex(TypeError, "pointers takes an offset"):
            gantry.Struct(Row(), {"cells": out})

    def test_a_buffer_of_addresses_serves_until_a_target_is_freed(self) -> None:
        code = """__global__ void heads(int** lists, int* heads) {
              heads[threadIdx.x] = lists[threadIdx.x] ? *lists[threadIdx.x] : -1;
            }"""
        heads = self.gpu.kernel(code, entry="heads", params=["ptr lists", "ptr<i32> heads"])
        rows = self.gpu.array([[1, 2], [3, 4]], "i32")
        lists, out = self.gpu.buffer(4, "u64"), self.gpu.buffer(4, "i32")
        self.batch.fill_addresses(lists, rows)
        self.batch.fill_addresses(lists[2:], [None, rows[1, 1]])
        self.run_batch()
        self.batch.launch(heads, lists, out, block=4)
        self.run_batch()
        self.assertHolds(out, [1, 3, -1, 4])

        del rows
        self.batch.launch(heads, lists, out, block=4)
        with self.assertFails("NOT_FOUND", "which was released"):
            self.run_batch()
        with self.assertFails("INVALID_ARGUMENT", "addresses need u64"):
            self.batch.fill_addresses(out, [out])
        with self.assertRaisesRegex(TypeError, "a Buffer or None"):
            self.batch.fill_addresses(lists, [1])

    def test_include_folders_and_variables_reach_the_compiler(self) -> None:
        folder = Path(f"include-{self.transport}")
        folder.mkdir()
        (folder / "tables.h").write_text("__constant__ int palette[2];\n__constant__ float gain;")
        code = "#include <tables.h>\n__global__ void k(float* out) { *out = gain * palette[1]; }"
        variables = {"palette": np.arange(4, dtype=np.int32)[::2], "gain": np.float32(1.5)}
        kernel = self.gpu.kernel(
            code, entry="k", params=["ptr<f32> out"], include_dirs=[folder], variables=variables
        )
        out = self.gpu.buffer(1, "f32")
        self.batch.launch(kernel, out)
        self.run_batch()
        self.assertHolds(out, [3])

        with self.assertRaisesRegex(TypeError, "variable 'palette' takes bytes.*NumPy"):
            self.gpu.kernel(code, entry="k", variables={"palette": [1, 2]})
        with self.assertRaisesRegex(TypeError, "a list of folders"):
            self.gpu.kernel(code, entry="k", include_dirs="include")


class Grpc(SharedMemory):
    transport = "grpc"
