"""The exporter of cuTile kernels and Tile IR, as far as they go without a GPU."""

import ctypes
from pathlib import Path

import cutile_kernels
from gantry.export import Array, Call, ExportError, export_cutile
from support import GantryTest, code_in, job_for

ROW = Array("f32", [1024])
OUT = Array("i64", [8])


class CuTile(GantryTest):
    def test_each_float_constant_has_its_own_code(self):
        values = [1.0, 1.00000001]
        calls = [Call(OUT, 1, 1, 1.0, value) for value in values]
        params = export_cutile(cutile_kernels.scalar_bits, "k.bundle", *calls, target=None, generic=False)
        self.assertEqual(params[1:], ["i32 n", "i64 wide", "f32 a", "const f64 C"])
        variants = self.manifest("k.bundle")["variants"]
        self.assertEqual([variant["constants"]["C"] for variant in variants], list(map(str, values)))
        self.assertEqual(len({code_in("k.bundle", variant) for variant in variants}), len(values))

    def test_a_constant_may_be_rounded_to_a_float_where_that_changes_no_code(self):
        export_cutile(cutile_kernels.every_kind, "k.bundle", Call(ROW, True, 1, 2, 0.1), generic=False)
        exact, rounded = self.manifest("k.bundle")["variants"]
        self.assertEqual(float(rounded["constants"]["SCALE"]), ctypes.c_float(0.1).value)
        self.assertEqual(code_in("k.bundle", rounded), code_in("k.bundle", exact))

    def test_a_scalar_that_the_launcher_would_pass_as_another_type_is_refused(self):
        for values, message in (
            ((1, 0.5), "is 1 in one call and 0.5 in another"),
            ((2**31,), "ct.ScalarInt64"),
        ):
            with self.subTest(message), self.assertRaisesRegex(ExportError, message):
                export_cutile(cutile_kernels.add_after_wait, "k.bundle", *(Call(ROW, v) for v in values))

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
        self.assertEqual(params[1:], ["bool flag", "i32 small", "i64 wide", "const f64 SCALE"])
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
