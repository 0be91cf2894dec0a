"""The Triton exporter, as far as it goes without a GPU. It runs on the oldest and the newest Triton."""

import collections
import ctypes
import math
import re
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy
import triton
import triton.language as tl
import triton_kernels
from gantry.export import Array, Call, ExportError, export_triton
from gantry.export._triton import releases
from support import FLOAT_CONSTANTS, SIGNED_BOUNDARIES, UNSIGNED_BOUNDARIES, GantryTest, code_in, job_for
from triton.tools.tensor_descriptor import TensorDescriptor
from triton_support import OUT, ROW, SCRATCH_ARGS, VariantTest, launchers_code, tensor

ROOT = Path(__file__).parents[2]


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
        self.assertEqual(generic["args"][5:], ["f32 epsilon", *SCRATCH_ARGS])

    def test_a_value_of_1_is_built_in_and_not_passed(self):
        export_triton(
            triton_kernels.add_after_wait, "k.bundle", Call(ROW, 1), Call(ROW, 2**40), generic=False
        )
        manifest = self.manifest("k.bundle")
        one, wide = manifest["variants"]
        self.assertEqual(manifest["params"], ["ptr x", "i64 amount"])
        self.assertEqual((one["constants"], one["args"]), ({"amount": "1"}, ["x", *SCRATCH_ARGS]))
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

    def test_a_generic_variant_that_does_not_compile_names_the_cure(self):
        call = Call(ROW, 1)
        with self.assertRaisesRegex(ExportError, "only its generic variant fails.*generic=False"):
            export_triton(triton_kernels.add_by_strided_descriptor, "k.bundle", call)
        export_triton(triton_kernels.add_by_strided_descriptor, "k.bundle", call, generic=False)

    def test_a_kernel_that_computes_the_same_for_a_constant_1_gets_no_variant_for_it(self):
        export_triton(triton_kernels.matmul, "k.bundle", Call(ROW, ROW, ROW, *[16] * 10))
        _, generic = self.manifest("k.bundle")["variants"]
        self.assertEqual([arg for arg in generic["args"] if "except" in arg], [])

    def test_a_cluster_has_the_launchers_blocks(self):
        call = Call(ROW, ROW, ROW, *[16] * 7, 64, 64, 16, num_ctas=2)
        export_triton(triton_kernels.matmul, "k.bundle", call, generic=False)
        (variant,) = self.manifest("k.bundle")["variants"]
        self.assertEqual((math.prod(variant["cluster"]), variant["grid_counts_clusters"]), (2, True))

    def test_a_bf16_is_cut_from_an_f32_as_by_the_launcher(self):
        params = export_triton(triton_kernels.float_bits, "k.bundle", Call(OUT, 0.5, 1, 1, 2**70, True))
        self.assertEqual(params[1:], ["f32 plain", "f16 half", "f32 brain", "f64 double", "bool flag"])
        self.assertIn("bf16 brain", self.manifest("k.bundle")["variants"][0]["args"])

    def test_a_value_in_a_constexpr_is_a_constant(self):
        params = export_triton(triton_kernels.integer_facts, "k.bundle", Call(OUT, tl.constexpr(7)))
        self.assertEqual(params, ["ptr out", "const i32 n"])

    def test_a_parameter_may_also_be_an_option_and_none_may_be_a_null_pointer(self):
        export_triton(triton_kernels.is_given, "k.bundle", Call(OUT, None, num_warps=2), generic=False)
        (variant,) = self.manifest("k.bundle")["variants"]
        self.assertEqual(variant["block"], [64])
        launchers = launchers_code(triton_kernels.is_given, variant, extra=None, num_warps=2)
        self.assertEqual(code_in("k.bundle", variant), launchers)

    def test_constants_that_a_launch_could_not_tell_apart_are_refused(self):
        for values, message in (
            ((1, 1.0), "'C' is 1 in one call and 1.0 in another"),
            ((True, 1), "'C' is True in one call and 1 in another"),
            ((0.5, 2**53 + 1), "too large an integer for a float"),
            ((2**64,), "no 64-bit integer holds"),
            (((1,), (1.0,)), "differ in the value of 'C'"),
        ):
            with self.subTest(message), self.assertRaisesRegex(ExportError, message):
                export_triton(triton_kernels.add_constant, "k.bundle", *(Call(OUT, c) for c in values))

    def test_a_mistake_is_named_and_leaves_the_old_file(self):
        Path("k.bundle").write_text("old")
        for calls, message in (
            ([], "give one or more Call"),
            ([Call(ROW)], "call 0: missing a required argument: 'amount'"),
            ([Call(ROW, 2, warps=4)], "'warps' is neither a parameter"),
            ([Call(ROW, "2")], "'amount' is a str"),
            ([Call(ROW, 2), Call(Array("f16", [4]), 2)], "differ in the element type of 'x'"),
            ([Call(ROW, 2), Call(3, 2)], "'x' must be an array in every call"),
            ([Call(ROW, 2), Call(ROW, 3, num_warps=1)], "differ only in their options"),
            ([Call(ROW, 2), Call(ROW, 2.5)], "'amount' is 2 in one call and 2.5 in another"),
            ([Call(ROW, 2), Call(ROW, True)], "'amount' is 2 in one call and True in another"),
            ([Call(ROW, -1), Call(ROW, 2**63)], "no 64-bit integer holds"),
            ([Call(ROW, 2), Call(ROW, tl.constexpr(3))], "must be a tl.constexpr in every call"),
        ):
            with self.subTest(message), self.assertRaisesRegex(ExportError, message):
                export_triton(triton_kernels.add_after_wait, "k.bundle", *calls)
        with self.assertRaisesRegex(ExportError, "'TN'; give all of the values that triton.autotune sets"):
            export_triton(triton_kernels.matmul, "k.bundle", Call(ROW, ROW, ROW, *[16] * 8))
        with mock.patch.object(triton_kernels.area, "is_gluon"), self.assertRaisesRegex(ExportError, "Gluon"):
            export_triton(triton_kernels.area, "k.bundle", Call(OUT, (3, 4)))
        self.assertEqual(Path("k.bundle").read_text(), "old")


class TritonVariantChosen(VariantTest):
    """The daemon gives each launch the cubin that Triton's launcher would compile for its values."""

    def compare(self, kernel, name, shown, launched):
        self.export(kernel, *(Call(OUT, value) for value in shown))
        self.expect_launchers_code(kernel, [{name: value} for value in launched])

    def test_an_integer_has_the_width_of_its_value(self):
        self.compare(triton_kernels.integer_facts, "n", [2**30, 2**40], SIGNED_BOUNDARIES)

    def test_an_integer_is_narrow_even_if_no_call_showed_it_so(self):
        self.compare(triton_kernels.integer_facts, "n", [2**63], UNSIGNED_BOUNDARIES)

    def test_an_integer_that_is_not_specialized_still_has_the_width_of_its_value(self):
        self.compare(triton_kernels.unspecialized_integer_facts, "n", [1, 2**40], SIGNED_BOUNDARIES)

    def test_an_annotated_integer_keeps_its_type(self):
        self.compare(triton_kernels.annotated_integer_facts, "n", [1], [1, 2**31 - 1, 2**31])

    def test_a_value_with_no_variant_of_its_type_is_refused(self):
        self.export(triton_kernels.integer_facts, Call(OUT, 2**40 + 1), generic=False)
        self.assertIn(
            "n outside -2147483648..2147483647", self.run_each("marks.bundle", [{"n": 5}], status=1)
        )
        self.export(triton_kernels.integer_facts, Call(OUT, 5), generic=False)
        self.assertIn("n other than 1", self.run_each("marks.bundle", [{"n": 1}], status=1))
        self.assertIn("does not fit i32", self.run_each("marks.bundle", [{"n": 2**31}], status=1))

    def test_ones_that_matter_only_together_are_built_in_together(self):
        self.export(triton_kernels.halve_difference, Call(OUT, 3, 3, 3))
        both, neither = self.chosen([{"m": 1, "n": 1, "other": 1}, {"m": 3, "n": 1, "other": 1}])
        self.assertEqual(both["constants"], {"m": "1", "n": "1"})
        self.assertNotIn("constants", neither)

    def test_each_float_constant_has_its_own_variant(self):
        self.compare(triton_kernels.constant_as_double, "C", FLOAT_CONSTANTS, FLOAT_CONSTANTS)
        texts = [v["constants"]["C"] for v in self.chosen([{"C": 0.0}, {"C": -0.0}])]
        self.assertEqual(texts, ["0.0", "-0.0"])
        refusal = self.run_each("marks.bundle", [{"C": ctypes.c_float(0.1).value}], status=1)
        self.assertIn("0.1 rounded to a float; pass it as a double", refusal)

    def test_a_nan_constant_keeps_its_sign(self):
        self.export(triton_kernels.constant_as_double, Call(OUT, -math.nan))
        self.assertIn("C = -nan (it is nan)", self.run_each("marks.bundle", [{"C": math.nan}], status=1))

    def test_a_constant_may_be_rounded_to_a_float_where_that_changes_no_code(self):
        self.compare(triton_kernels.add_constant, "C", [0.1], [0.1, ctypes.c_float(0.1).value])

    def test_an_integer_constant_stays_an_integer_beside_float_ones(self):
        self.compare(triton_kernels.add_constant, "C", [2**24 + 1, 0.5], [2**24 + 1, 0.5])

    def test_large_integer_constants_are_exact(self):
        self.compare(triton_kernels.constant_as_integer, "C", [2**63, 2**63 + 1], [2**63, 2**63 + 1])


class TuplesAndOptionalArrays(VariantTest):
    def test_a_tuples_elements_are_parameters_and_each_is_specialized(self):
        params = self.export(triton_kernels.area, Call(OUT, (3, 4)), Call(OUT, (1, 32)))
        self.assertEqual(params, ["ptr out", "i32 sides_0", "i32 sides_1"])
        launches = [{"sides": sides} for sides in ((3, 4), (1, 32), (5, 48), (1, 3))]
        self.expect_launchers_code(triton_kernels.area, launches)

    def test_tuples_may_be_nested_and_named_and_hold_arrays_constants_and_none(self):
        source = collections.namedtuple("source", "array steps extra")
        params = self.export(triton_kernels.gather, Call(OUT, source(ROW, (2, tl.constexpr(3)), None)))
        self.assertEqual(
            params, ["ptr out", "ptr source_array", "i32 source_steps_0", "const i32 source_steps_1"]
        )
        launch = {"source": source(tensor(), (16, tl.constexpr(3)), None)}
        self.expect_launchers_code(triton_kernels.gather, [launch])

    def test_null_chooses_the_variant_for_none(self):
        params = self.export(triton_kernels.add_optional, Call(OUT, ROW, ROW), Call(OUT, None, None))
        self.assertEqual(params, ["ptr out", "ptr first", "ptr second"])
        either = tensor(), None
        launches = [{"first": first, "second": second} for first in either for second in either]
        self.expect_launchers_code(triton_kernels.add_optional, launches)

    def test_an_array_in_a_tuple_may_be_optional(self):
        source = collections.namedtuple("source", "array steps extra")
        self.export(triton_kernels.gather, *(Call(OUT, source(ROW, (2, 3), extra)) for extra in (ROW, None)))
        launches = [{"source": source(tensor(), (5, 7), extra)} for extra in (None, tensor())]
        self.expect_launchers_code(triton_kernels.gather, launches)

    def test_without_generic_variants_only_the_calls_own_nulls_are_taken(self):
        self.export(triton_kernels.add_optional, Call(OUT, ROW, ROW), Call(OUT, None, None), generic=False)
        self.assertIn("second != null (it is null)", self.refusal({"first": "out0", "second": None}))

    def test_none_for_an_annotated_pointer_is_null_and_not_none(self):
        self.export(triton_kernels.is_given, Call(OUT, ROW, 4), Call(OUT, None, 4))
        launches = [{"extra": extra, "num_warps": 4} for extra in (None, tensor())]
        self.expect_launchers_code(triton_kernels.is_given, launches)

    def test_what_a_launch_could_not_say_is_refused(self):
        descriptor = TensorDescriptor(
            SimpleNamespace(dtype=tl.float32, data_ptr=int), [16, 16], [16, 1], [16, 16]
        )
        for values, message in (
            (((3, 4), (3, 4, 5)), "call 1: the calls differ in the shape of the tuple 'sides'"),
            (((3, 4), None), "differ in the shape of the tuple 'sides'"),
            (((3, 4), (3, None)), "'sides_1' is a number in one call and None in another"),
            (([3, 4],), "'sides' is a list"),
            ((descriptor,), "make the descriptor in the kernel"),
        ):
            with self.subTest(message), self.assertRaisesRegex(ExportError, message):
                export_triton(triton_kernels.area, "k.bundle", *(Call(OUT, value) for value in values))
        with self.assertRaisesRegex(ExportError, "'sides_0' names both"):
            export_triton(triton_kernels.clashing_names, "k.bundle", Call(OUT, (3, 4), 5))


class Releases(GantryTest):
    def export(self):
        export_triton(triton_kernels.add_after_wait, "k.bundle", Call(ROW, 2))

    def test_another_release_is_refused_with_those_that_will_do(self):
        for version in "2.3.1", "3.3.1", "3.10.0+git1a2b", "4.0.0":
            message = f"Triton {re.escape(version)} is installed.*pip install 'triton>=3.4,<3.10'"
            with (
                mock.patch.object(triton, "__version__", version),
                self.assertRaisesRegex(ExportError, message),
            ):
                self.export()

    def test_a_missing_triton_is_named(self):
        with mock.patch.dict(sys.modules, triton=None), self.assertRaisesRegex(ExportError, "not installed"):
            self.export()

    def test_the_packages_ask_for_these_releases_and_the_tests_install_both_ends(self):
        (major, oldest), (_, newest) = releases.OLDEST, releases.NEWEST
        for folder in ROOT, ROOT / "client" / "python":
            extras = tomllib.loads((folder / "pyproject.toml").read_text())["project"][
                "optional-dependencies"
            ]
            self.assertEqual(extras["triton"], [f"triton>={major}.{oldest},<{major}.{newest + 1}"])
        for name, minor in ("oldest_triton_requirements.txt", oldest), ("requirements.txt", newest):
            self.assertIn(f"triton=={major}.{minor}.", (ROOT / "tests" / "python" / name).read_text())
