"""Kernels under triton.autotune and triton.heuristics. It runs on the oldest and the newest Triton."""

import math
from unittest import mock

import triton
import triton_kernels
from gantry.export import Array, Call, ExportError, export_triton
from support import GantryTest
from triton import Config
from triton_kernels import report
from triton_support import OUT, ROW, VariantTest, tensor, without_a_gpu


def with_heuristics(**values):
    return triton.heuristics(values)(report)


def autotuned(configs, kernel=report, **rest):
    return triton.autotune(configs, key=["n"], **rest)(kernel)


def blocks(*sizes, **options):
    return [Config({"BLOCK": size, "FLAG": True}, **options) for size in sizes]


def tune(kernel, winner, *args):
    """Runs Triton's autotuner, with made-up times by which `winner` is the fastest."""

    def time_of(*_, config, **__):
        return [1.0 if config is winner else 2.0] * 3

    with mock.patch.object(kernel, "_bench", time_of), without_a_gpu(kernel, lambda *_, **__: mock.Mock()):
        kernel.run(*args, grid=(1,), warmup=True)


def is_even(args):
    return args["n"] % args["BLOCK"] == 0


class Heuristics(VariantTest):
    def test_a_flag_is_not_passed_and_follows_each_launchs_values(self):
        kernel = with_heuristics(FLAG=is_even)
        params = self.export(kernel, Call(OUT, 2048, None, BLOCK=1024))
        self.assertEqual(params, ["ptr out", "i32 n", "const i32 BLOCK"])
        launches = [{"n": n, "extra": None, "BLOCK": 1024} for n in (2048, 1024, 512, 1025, -1024, 0)]
        self.expect_launchers_code(kernel, launches)

    def test_a_number_is_passed_and_is_refused_where_the_heuristic_gives_another(self):
        kernel = with_heuristics(BLOCK=lambda args: triton.next_power_of_2(args["n"]))
        params = self.export(kernel, Call(OUT, 100, None, FLAG=True), Call(OUT, 20, None, FLAG=True))
        self.assertEqual(params.chosen, [[{"BLOCK": 128}], [{"BLOCK": 32}]])
        self.expect_launchers_code(
            kernel, [{"n": n, "extra": None, "FLAG": True} for n in (65, 128)], BLOCK=128
        )
        self.assertIn("n <= 128 (it is 129)", self.refusal({"n": 129, "BLOCK": 128, "FLAG": True}))

    def test_flags_follow_null_pointers_floats_and_bools(self):
        for heuristic, shown, launched in (
            (lambda args: args["extra"] is None, [ROW, None], [tensor(), None]),
            (lambda args: args["extra"] > 0, [0.1], [0.5, 0.0, -1.0]),
            (lambda args: args["extra"] is True, [True], [False, True]),
            (lambda args: args["extra"][1] >= 8, [(2, 2)], [(9, 7), (2, 8)]),
        ):
            with self.subTest(str(shown)):
                kernel = with_heuristics(FLAG=heuristic)
                self.export(kernel, *(Call(OUT, 5, extra, 4) for extra in shown))
                self.expect_launchers_code(kernel, [{"n": 5, "extra": x, "BLOCK": 4} for x in launched])

    def test_null_is_refused_if_a_heuristic_saw_only_arrays(self):
        self.export(with_heuristics(FLAG=lambda args: args["extra"] is None), Call(OUT, 5, ROW, 4))
        self.assertIn("extra != null (it is null)", self.refusal({"n": 5, "extra": None, "BLOCK": 4}))

    def test_a_heuristic_that_cannot_be_followed_holds_for_the_calls_value_alone(self):
        kernel = with_heuristics(FLAG=lambda args: math.sin(args["n"]) > 0)
        self.export(kernel, Call(OUT, 3, None, 4), Call(OUT, 5, None, 4))
        self.expect_launchers_code(kernel, [{"n": n, "extra": None, "BLOCK": 4} for n in (3, 5)])
        self.assertRegex(self.refusal({"n": 4, "BLOCK": 4}), r"n == \d \(it is 4\)")

    def test_a_heuristic_that_relates_two_arguments_serves_only_launches_that_it_is_sure_of(self):
        kernel = with_heuristics(FLAG=lambda args: args["n"] == args["extra"])
        self.export(kernel, Call(OUT, 100, 100, 4))
        launches = [{"n": n, "extra": extra, "BLOCK": 4} for n, extra in ((100, 100), (7, 100), (100, 300))]
        self.expect_launchers_code(kernel, launches)
        self.assertIn("(it is 5000)", self.refusal({"n": 5000, "extra": 5000, "BLOCK": 4}))

    def test_a_parameter_that_is_no_constant_must_be_passed_the_heuristics_value(self):
        kernel = with_heuristics(extra=lambda args: triton.cdiv(args["n"], 10))
        params = self.export(kernel, Call(OUT, 25, BLOCK=4, FLAG=True))
        self.assertEqual(params.chosen, [[{"extra": 3}]])
        self.expect_launchers_code(kernel, [{"n": 30, "BLOCK": 4, "FLAG": True}], extra=3)
        self.assertIn("(it is 77)", self.refusal({"n": 30, "extra": 77, "BLOCK": 4, "FLAG": True}))

    def test_options_follow_the_calls_and_refuse_no_launch(self):
        kernel = with_heuristics(num_warps=lambda args: 1 if args["n"] < 100 else 2)
        self.export(kernel, Call(OUT, 5, None, 4, True), Call(OUT, 101, None, 4, True))
        launches = [{"n": n, "BLOCK": 4, "FLAG": True} for n in (7, 99, 100, 5000)]
        self.assertEqual([variant["block"] for variant in self.chosen(launches)], [[32], [32], [64], [64]])

    def test_a_heuristic_that_reads_a_shape_warns_and_leaves_its_flag_to_the_launch(self):
        kernel = with_heuristics(FLAG=lambda args: args["extra"].shape[0] > 100)
        with self.assertWarnsRegex(UserWarning, "reads extra.shape.*must pass the 'FLAG'"):
            params = self.export(kernel, Call(OUT, 5, ROW, 4))
        self.assertEqual((params[-1], params.chosen), ("const bool FLAG", [[{"FLAG": True}]]))

    def test_values_for_which_a_heuristic_would_read_a_shape_get_no_variant(self):
        kernel = with_heuristics(FLAG=lambda args: args["n"] > 4 or args["out"].numel() > 4)
        self.export(kernel, Call(OUT, 5, None, 4))
        self.assertIn("n >= 5 (it is 4)", self.refusal({"n": 4, "BLOCK": 4}))

    def test_a_heuristic_may_read_an_element_type(self):
        kernel = with_heuristics(
            FLAG=lambda args: args["extra"].dtype.itemsize == args["out"].element_size() // 2
        )
        self.assertEqual(self.export(kernel, Call(OUT, 5, ROW, 4))[-1], "const i32 BLOCK")
        self.expect_launchers_code(
            with_heuristics(FLAG=lambda _: True), [{"n": 5, "extra": tensor(), "BLOCK": 4}]
        )

    def test_a_call_that_gives_the_value_does_not_run_the_heuristic(self):
        params = self.export(with_heuristics(FLAG=lambda args: 1 / 0), Call(OUT, 5, None, 4, FLAG=False))
        self.assertEqual(params[-1], "const bool FLAG")
        self.assertFalse(any("when" in variant for variant in self.variants))

    def test_a_flag_with_a_default_stays_a_parameter(self):
        kernel = triton.heuristics({"FLAG": lambda args: args["n"] > 9})(triton_kernels.report_by_default)
        self.assertEqual(self.export(kernel, Call(OUT, 5))[-1], "const bool FLAG")
        self.expect_launchers_code(kernel, [{"n": 10}], FLAG=True)
        self.assertIn("n <= 9 (it is 10)", self.refusal({"n": 10, "FLAG": False}))

    def test_a_heuristic_that_fails_is_named(self):
        for heuristic, message in (
            (lambda args: args["m"], "call 0: the heuristic for 'FLAG' raised KeyError: 'm'; give 'FLAG'"),
            (lambda args: args["out"].stride(), "reads out.stride.*no number that a launch could pass"),
        ):
            with self.subTest(message), self.assertRaisesRegex(ExportError, message):
                self.export(with_heuristics(FLAG=heuristic), Call(OUT, 5, None, 4))


class Autotune(VariantTest):
    def sizes(self, kernel, *calls, **options):
        chosen = self.export(kernel, *calls, generic=False, **options).chosen
        return [[values["BLOCK"] for values in choices] for choices in chosen]

    def test_untuned_a_launch_picks_a_configuration_by_its_constants(self):
        kernel = autotuned([*blocks(64, num_warps=1), *blocks(64, 128, num_warps=2)])
        self.assertEqual(self.sizes(kernel, Call(OUT, 5, None)), [[64, 128]])
        launches = [{"n": 7, "BLOCK": size, "FLAG": True} for size in (64, 128)]
        self.assertEqual([variant["block"] for variant in self.chosen(launches)], [[32], [64]])
        self.assertIn("the bundle has 128, 64", self.refusal({"n": 7, "BLOCK": 32, "FLAG": True}))

    def test_tritons_choice_is_taken_for_the_calls_that_it_has_tuned(self):
        kernel = autotuned(blocks(16, 32, 64))
        out = tensor("int64")
        tune(kernel, kernel.configs[1], out, 5, None)
        self.assertEqual(self.sizes(kernel, Call(out, 5, None), Call(out, 7, None)), [[32], [16, 32, 64]])
        self.expect_launchers_code(kernel, [{"n": 5, "extra": None}], BLOCK=32, FLAG=True)

    def test_choices_that_differ_only_in_options_are_told_apart_by_the_key(self):
        kernel = autotuned([*blocks(64, num_warps=1), *blocks(64, num_warps=2)])
        out = tensor("int64")
        tune(kernel, kernel.configs[0], out, 5, None)
        tune(kernel, kernel.configs[1], out, 7, None)
        self.export(kernel, Call(out, 5, None), Call(out, 7, None))
        launches = [{"n": n, "BLOCK": 64, "FLAG": True} for n in (5, 7, 9)]
        self.assertEqual([variant["block"] for variant in self.chosen(launches)], [[32], [64], [32]])

    def test_heuristics_may_stand_inside_and_outside(self):
        inner = autotuned([Config({"BLOCK": 8})], with_heuristics(FLAG=is_even))
        outer = triton.heuristics({"FLAG": lambda args: args["n"] > 8})(autotuned([Config({"BLOCK": 8})]))
        for kernel in inner, outer:
            self.assertEqual(self.export(kernel, Call(OUT, 16, None)).chosen, [[{"BLOCK": 8}]])
            self.expect_launchers_code(kernel, [{"n": n, "extra": None} for n in (8, 9, 16)], BLOCK=8)

    def test_a_launch_cannot_have_a_configuration_that_would_be_pruned(self):
        def small_enough(configs, named_args, **_):
            return [config for config in configs if config.kwargs["BLOCK"] <= named_args["n"]]

        kernel = autotuned(blocks(16, 32, 64), prune_configs_by={"early_config_prune": small_enough})
        self.assertEqual(self.sizes(kernel, Call(OUT, 40, None)), [[16, 32]])
        self.assertEqual(len(self.chosen([{"n": n, "BLOCK": 16, "FLAG": True} for n in (16, 9999)])), 2)
        self.assertIn("n >= 32 (it is 31)", self.refusal({"n": 31, "BLOCK": 32, "FLAG": True}))
        with self.assertRaisesRegex(ExportError, "call 0: early_config_prune"):
            self.export(kernel, Call(OUT, 8, None))

    def test_a_model_of_speed_prunes_unless_it_fails(self):
        kernel = autotuned(
            blocks(16, 32), prune_configs_by={"perf_model": lambda BLOCK, **_: -BLOCK, "top_k": 1}
        )
        self.assertEqual(self.sizes(kernel, Call(OUT, 5, None)), [[32]])
        kernel.perf_model = mock.Mock(side_effect=RuntimeError("no GPU"))
        with self.assertWarnsRegex(UserWarning, "perf_model raised.*no GPU"):
            self.assertEqual(self.sizes(kernel, Call(OUT, 5, None)), [[16, 32]])

    def test_a_configuration_with_a_pre_hook_is_left_out(self):
        hooked = blocks(16, pre_hook=lambda _: None)
        kernel, out = autotuned([*hooked, *blocks(32)]), tensor("int64")
        tune(kernel, hooked[0], out, 5, None)
        with self.assertWarnsRegex(UserWarning, "other configurations than Triton's choice.*pre_hook"):
            self.assertEqual(self.sizes(kernel, Call(out, 5, None)), [[32]])
        with self.assertRaisesRegex(ExportError, "has a pre_hook.*do the hook's work in the batch"):
            self.export(autotuned(hooked), Call(OUT, 5, None))
        self.assertEqual(self.export(autotuned(hooked), Call(OUT, 5, None, 16, True)).chosen, [[{}]])

    def test_reset_to_zero_is_left_to_the_caller_with_a_warning(self):
        with self.assertWarnsRegex(UserWarning, "Triton zeroes out only when it tunes"):
            self.export(autotuned(blocks(16), reset_to_zero=["out"]), Call(OUT, 5, None))

    def test_a_value_that_no_launch_could_pass_is_the_first_configurations(self):
        configs = [Config({"BLOCK": size, "FLAG": mode}) for size, mode in ((16, None), (32, 1), (64, None))]
        self.assertEqual(self.sizes(autotuned(configs), Call(OUT, 5, None)), [[16, 64]])

    def test_a_configuration_that_cannot_run_on_a_target_is_left_out(self):
        configs = [*blocks(2), *blocks(4), *blocks(8, num_ctas=2)]
        kernel = autotuned(configs, triton_kernels.report_from_four)
        self.assertEqual(self.sizes(kernel, Call(OUT, 5), target="sm_80"), [[4]])
        with self.assertRaisesRegex(ExportError, "does not compile for sm_90: too small"):
            self.export(autotuned(blocks(2), triton_kernels.report_from_four), Call(OUT, 5))


class WholeKernels(GantryTest):
    def test_a_matmul_loses_the_configuration_that_outgrows_a_targets_shared_memory(self):
        configs = [
            Config({"TM": 64, "TN": 64, "TK": 64}, num_stages=9),
            Config({"TM": 16, "TN": 16, "TK": 16}),
        ]
        kernel = triton.autotune(configs, key=["k"])(triton_kernels.matmul.fn)
        a = Array("f16", [512, 512])
        call = Call(a, a, a, 512, 512, 512, 512, 1, 512, 1)
        for target, sizes in ("sm_80", [64, 16]), (["sm_80", "sm_86"], [16]):
            (choices,) = export_triton(kernel, "k.bundle", call, target=target, generic=False).chosen
            self.assertEqual([values["TK"] for values in choices], sizes)

    def test_a_softmax_with_dropout_serves_every_width_of_its_block(self):
        params = export_triton(triton_kernels.softmax_dropout, "k.bundle", Call(ROW, ROW, (8, 96), 0.0, 7))
        self.assertEqual(params[2:], ["i32 shape_0", "i32 shape_1", "f32 p", "i32 seed", "const i32 WIDTH"])
        conditions = {tuple(variant["when"]) for variant in self.manifest("k.bundle")["variants"]}
        self.assertEqual(
            conditions, {(p, "shape_1 <= 128", "shape_1 >= 65") for p in ("p <= 0.0", "p > 0.0")}
        )
