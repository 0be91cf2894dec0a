"""The exporters and Tile IR, as far as they go without a GPU."""

import struct
from pathlib import Path

import cutile_kernels
import numpy
import triton_kernels
from gantry.export import Array, Call, ExportError, export_cutile, export_triton
from support import GantryTest

ROW = Array("f32", [1024])


def code_in(path, variant):
    bundle = Path(path).read_bytes()
    start = 56 + struct.unpack_from("<I", bundle, 12)[0] + variant.get("offset", 0)
    return bundle[start : start + variant["size"]]


def job_for(kernel, *launches):
    buffers = {"x": {"type": "f32", "count": 1024}}
    return {
        "kernels": {"k": kernel},
        "buffers": buffers,
        "steps": [{"launch": "k", "args": a} for a in launches],
    }


class Triton(GantryTest):
    def test_a_call_gives_the_launchers_variant_and_a_generic_one(self):
        call = Call(
            Array("f32", [4, 48]), Array("f32", [48], offset=4), ROW, ROW, 48, 1e-5, WIDTH=64, num_warps=2
        )
        params = export_triton(triton_kernels.layer_norm, "k.bundle", call, call)
        self.assertEqual(params[3:], ["ptr y", "i32 count", "f32 epsilon", "const i32 WIDTH"])
        manifest = self.manifest("k.bundle")
        special, generic = manifest["variants"]
        self.assertEqual(manifest["params"], params)
        self.assertEqual(special["hints"], {"x": 16, "bias": 16, "y": 16, "count": 16})
        self.assertNotIn("hints", generic)
        self.assertEqual((generic["block"], generic["constants"]), ([64], {"WIDTH": "64"}))
        self.assertEqual(generic["args"][-3:], ["f32 epsilon", "ptr 0", "ptr 0"])

    def test_a_value_of_1_is_built_in_and_not_passed(self):
        export_triton(
            triton_kernels.add_after_wait, "k.bundle", Call(ROW, 1), Call(ROW, 2**40), generic=False
        )
        manifest = self.manifest("k.bundle")
        one, wide = manifest["variants"]
        self.assertEqual(manifest["params"], ["ptr x", "i64 amount"])
        self.assertEqual((one["constants"], one["args"]), ({"amount": "1"}, ["x", "ptr 0", "ptr 0"]))
        self.assertTrue(one["waits"] and wide["waits"])
        self.need_toolkit()
        refusal = self.warm(job_for({"source": "k.bundle"}, {"x": "x", "amount": 3}), status=1)
        self.assertIn("the nearest needs amount = 1 (it is 3)", refusal)

    def test_each_kind_of_argument_has_the_size_that_the_cubin_takes(self):
        call = Call(numpy.zeros(4, numpy.float32), None, True, 1, numpy.int64(2**33), 16, 0.5)
        params = export_triton(
            triton_kernels.every_kind, "k.bundle", call, target=["sm_80", "sm_90"], generic=False
        )
        self.assertEqual(params, ["ptr x", "bool flag", "i16 small", "i64 wide", "i32 loose", "f16 half"])
        self.assertEqual(
            [v["hints"] for v in self.manifest("k.bundle")["variants"]], [{"x": 16, "wide": 16}] * 2
        )

    def test_scratch_memory_becomes_a_parameter(self):
        params = export_triton(triton_kernels.add_by_descriptor, "k.bundle", Call(ROW, 32), generic=False)
        self.assertEqual(params[-1], "ptr global_scratch")
        self.assertEqual(self.manifest("k.bundle")["variants"][0]["scratch"], {"global_scratch": 128})

    def test_a_mistake_is_named_and_leaves_the_old_file(self):
        Path("k.bundle").write_text("old")
        for calls, message in (
            ([], "give one or more Call"),
            ([Call(ROW)], "call 0: missing a required argument: 'amount'"),
            ([Call(ROW, 2, warps=4)], "'warps' is neither a parameter"),
            ([Call(ROW, "2")], "'amount' is a str"),
            ([Call(ROW, 2), Call(Array("f16", [4]), 2)], "differ in the element type of 'x'"),
            ([Call(ROW, 2), Call(None, 2)], "'x' must be an array in every call"),
            ([Call(ROW, 2), Call(ROW, 3, num_warps=1)], "differ only in their options"),
        ):
            with self.subTest(message), self.assertRaisesRegex(ExportError, message):
                export_triton(triton_kernels.add_after_wait, "k.bundle", *calls)
        with self.assertRaisesRegex(ExportError, "missing a required argument: 'TM'"):
            export_triton(triton_kernels.matmul, "k.bundle", Call(ROW, ROW, ROW, *[16] * 7))
        self.assertEqual(Path("k.bundle").read_text(), "old")


class CuTile(GantryTest):
    def test_a_call_gives_the_launchers_variant_and_a_generic_one(self):
        a, c = Array("f16", [40, 64]), Array("f16", [40, 20], offset=2)
        transposed = Array("f16", [64, 20], [1, 64])
        params = export_cutile(cutile_kernels.matmul, "k.bundle", Call(a, transposed, c, 16, 16, TK=16))
        self.assertEqual(params[2:4], ["tensor<f16, 2> c", "const i32 TM"])
        special, generic = self.manifest("k.bundle")["variants"]
        self.assertEqual(
            special["hints"],
            {"a": 16, "a.shape[1]": 16, "a.strides[0]": 8, "b": 16, "b.shape[0]": 16, "b.strides[1]": 8},
        )
        ones = {name for name, value in special["constants"].items() if value == "1"}
        self.assertEqual(ones, {"a.strides[1]", "b.strides[0]", "c.strides[1]"})
        self.assertEqual(special["disjoint"], ["a", "b", "c"])
        self.assertFalse({"hints", "disjoint", "waits"} & generic.keys())

    def test_each_kind_of_argument_has_the_size_that_the_cubin_takes(self):
        params = export_cutile(
            cutile_kernels.every_kind, "k.bundle", Call(ROW, True, 1, 2, 0.5), generic=False
        )
        self.assertEqual(params[1:], ["bool flag", "i32 small", "i64 wide", "const f32 SCALE"])
        self.assertEqual(self.manifest("k.bundle")["variants"][0]["args"][1], "i64 x.shape[0]")

    def test_a_static_extent_is_assumed_even_by_the_generic_variant(self):
        export_cutile(cutile_kernels.double_row, "k.bundle", Call(Array("f32", [3, 32])))
        variants = self.manifest("k.bundle")["variants"]
        self.assertEqual([variant["constants"]["x.shape[1]"] for variant in variants], ["32", "32"])

    def test_tile_ir_is_compiled_by_the_daemon_through_the_disk_cache(self):
        self.need_toolkit()
        export_cutile(cutile_kernels.add_after_wait, "k.bundle", Call(ROW, 1.0), target=None)
        variant = self.manifest("k.bundle")["variants"][1]
        self.assertTrue(variant["waits"])
        args = {"x": {"buffer": "x", "shape": [1024]}, "amount": 1}
        self.assertIn("compiled", self.warm(job_for({"source": "k.bundle"}, args)))
        self.assertNotIn("1 compiled", self.warm(job_for({"source": "k.bundle"}, args)))
        (entry,) = Path("cache").rglob("*.gantry")
        self.assertIn(b"\x7fELF", entry.read_bytes())

        bytecode = code_in("k.bundle", variant)
        bare = {"source": "k.tilebc", "entry": "add_after_wait", "params": ["tensor<f32, 1> x", "f32 amount"]}
        Path("k.tilebc").write_bytes(bytecode)
        self.warm(job_for(bare, args))
        self.assertIn("no kernel 'add'", self.warm(job_for(bare | {"entry": "add"}, args), status=1))
        Path("k.tilebc").write_bytes(bytecode[:-40])
        self.assertIn("the bytecode may be cut short", self.warm(job_for(bare, args), status=1))
