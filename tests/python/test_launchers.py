"""On a GPU, an exported kernel gives the very bits that its own launcher does. It needs PyTorch.

The tests of cuTile also need tileiras.
"""

import ctypes
import importlib.util
import json
import math
import shutil
import unittest
from pathlib import Path

import triton_kernels
from gantry.export import Call, export_cutile, export_triton
from support import FLOAT_CONSTANTS, SIGNED_BOUNDARIES, UNSIGNED_BOUNDARIES, GantryTest

torch = importlib.import_module("torch") if importlib.util.find_spec("torch") else None
ct = importlib.import_module("cuda.tile") if shutil.which("tileiras") and torch else None
cutile_kernels = importlib.import_module("cutile_kernels") if ct else None
needs_gpu = unittest.skipUnless(torch and torch.cuda.is_available(), "needs a GPU and PyTorch")
needs_cutile = unittest.skipUnless(ct, "needs cuTile and tileiras")


def random(*shape, dtype="float16"):
    return torch.randn(shape, device="cuda").to(getattr(torch, dtype))


def memory_of(tensor):
    return torch.empty(0, dtype=tensor.dtype, device="cuda").set_(tensor.untyped_storage()).tolist()


def is_cutile(kernel):
    return ct is not None and isinstance(kernel, ct.kernel)


@needs_gpu
class Launchers(GantryTest):
    def setUp(self):
        super().setUp()
        torch.manual_seed(1)
        self.target = self.start_daemon()["target"]

    def through_gantry(self, params, launches, out, **facts):
        """Runs each launch, a grid and arguments, 400 times. Gives the memory of each one's `out`."""
        job = {"kernels": {"k": {"source": "k.bundle"}}, "buffers": {}, "steps": []}
        for index, (grid, values) in enumerate(launches):
            args = {}
            for param, value in zip(params, values, strict=True):
                name = param.split()[-1]
                args[name] = value
                if isinstance(value, torch.Tensor):
                    element = {torch.float16: "f16", torch.float32: "f32"}[value.dtype]
                    job["buffers"][f"{name}{index}"] = {"type": element, "values": memory_of(value)}
                    args[name] = {
                        "buffer": f"{name}{index}",
                        "offset": value.storage_offset() * value.itemsize,
                    }
                    if param.startswith("tensor"):
                        args[name] |= {"shape": list(value.shape), "strides": list(value.stride())}
            launch = {"launch": "k", "grid": list(grid), "args": args} | facts
            job["steps"] += [{"batch": [launch, launch], "repeat": 200}, {"read": f"{out}{index}"}]
        Path("job.json").write_text(json.dumps(job))
        lines = [json.loads(line) for line in self.gantry("run", "job.json").splitlines()]
        self.reports = [line["launches"] for line in lines[::2]]
        return [torch.tensor(line["values"], dtype=torch.float32) for line in lines[1::2]]

    def compare(self, kernel, launches, out, reference, **options):
        """The first launch is also tried on other memory, which a replay has to be patched for."""
        grid, values = launches[0]
        copies = [v.roll(1, -1).contiguous() if isinstance(v, torch.Tensor) else v for v in values]
        launches = [launches[0], (grid, copies), *launches[1:]]
        calls = [Call(*values, **options) for _, values in launches]
        export = export_cutile if is_cutile(kernel) else export_triton
        params = export(kernel, "k.bundle", *calls, target=self.target, generic=False)
        results = self.through_gantry(params, launches, out)
        self.assertGreater(json.loads(self.gantry("status", "--json"))["replayed_batches"], 0)

        position = [param.split()[-1] for param in params].index(out)
        for (grid, values), result in zip(launches, results, strict=True):
            if is_cutile(kernel):
                ct.launch(torch.cuda.current_stream(), grid, kernel, tuple(values))
            else:
                kernel[grid](*values, **options)
            self.assertTrue(torch.equal(result, torch.tensor(memory_of(values[position]))))
            exact = reference(*(v.double() if isinstance(v, torch.Tensor) else v for v in values))
            torch.testing.assert_close(values[position].double(), exact, rtol=1e-2, atol=1e-2)

    def matmuls(self):
        yield (2, 3), random(128, 96), random(96, 192), random(128, 192)
        yield (2, 1), random(70, 34)[:, 1:], random(50, 33).T, random(70, 50)

    def layer_norms(self):
        for rows, width in (8, 256), (5, 199):
            yield (
                (rows,),
                [
                    random(*shape, dtype="float32")
                    for shape in ((rows, width), [width], [width], (rows, width))
                ],
            )

    def attentions(self):
        for tokens in 128, 75:
            yield (2, 2), [random(2, tokens, 64) for _ in range(4)]

    def compare_matmul(self, kernel, launches, **options):
        self.compare(kernel, launches, "c", lambda a, b, *_: a @ b, **options)

    def compare_layer_norm(self, kernel, launches):
        normalize = torch.nn.functional.layer_norm
        self.compare(kernel, launches, "y", lambda x, gain, bias, *_: normalize(x, gain.shape, gain, bias))

    def compare_attention(self, kernel, launches):
        attend = torch.nn.functional.scaled_dot_product_attention
        self.compare(kernel, launches, "out", lambda q, k, v, *_: attend(q, k, v, is_causal=True))

    def triton_matmuls(self):
        return [
            (grid, [a, b, c, *c.shape, a.shape[1], *a.stride(), *b.stride(), 64, 64, 32])
            for grid, a, b, c in self.matmuls()
        ]

    def test_triton_matmul(self):
        self.compare_matmul(triton_kernels.matmul.fn, self.triton_matmuls())

    def test_triton_matmul_in_clusters(self):
        launches = [((1, 2), [*values[:-3], 128, 128, 32]) for _, values in self.triton_matmuls()[:1]]
        self.compare_matmul(triton_kernels.matmul.fn, launches, num_ctas=2)

    def test_triton_layer_norm(self):
        launches = [(grid, [*arrays, len(arrays[1]), 1e-5, 256]) for grid, arrays in self.layer_norms()]
        self.compare_layer_norm(triton_kernels.layer_norm, launches)

    def test_triton_attention(self):
        launches = [
            (grid, [*arrays, arrays[0].shape[1], 0.125, 64, 64]) for grid, arrays in self.attentions()
        ]
        self.compare_attention(triton_kernels.attention, launches)

    def test_triton_decorators_give_the_tuned_block_and_each_launchs_flags(self):
        kernel = triton_kernels.add_bias
        x, bias = torch.zeros(1024, device="cuda"), torch.arange(1024.0, device="cuda")
        tuned = []
        for each in bias, None:
            kernel[lambda meta: (math.ceil(1024 / meta["BLOCK"]),)](x.clone(), each, 1024)
            tuned.append(kernel.best_config.kwargs["BLOCK"])
        params = export_triton(
            kernel, "k.bundle", Call(x, bias, 1024), Call(x, None, 1024), target=self.target
        )
        self.assertEqual(params.chosen, [[{"BLOCK": block}] for block in tuned])

        launches = [
            ([math.ceil(n / block)], [x, each, n, block])
            for block in set(tuned)
            for each in (bias, None)
            for n in (1024, 1001)
        ]
        for (_, (_, each, n, _)), result in zip(
            launches, self.through_gantry(params, launches, "x"), strict=True
        ):
            expected = [400 * (1 if each is None else 1 + i) if i < n else 0 for i in range(1024)]
            self.assertEqual(result.tolist(), expected)

    def test_triton_decorators_read_a_tuple_and_a_float(self):
        kernel = triton_kernels.softmax_dropout
        x, y = random(8 * 128, dtype="float32"), torch.zeros(8 * 128, device="cuda")
        params = export_triton(kernel, "k.bundle", Call(x, y, (8, 96), 0.0, 7), target=self.target)
        tried = [(96, 0.0), (96, 0.25), (101, 0.5), (128, 0.0)]
        launches = [([8], [x, y, 8, width, p, 7, 128]) for width, p in tried]
        for (width, p), result in zip(tried, self.through_gantry(params, launches, "y"), strict=True):
            kernel[(8,)](x, y.zero_(), (8, width), p, 7)
            torch.testing.assert_close(result, y.cpu())
            self.assertGreater(result.sum().item(), 1)

    def test_triton_optional_arrays(self):
        out, two = torch.zeros(1, device="cuda"), torch.full((1,), 2.0, device="cuda")
        calls = Call(out, two, two), Call(out, None, None)
        params = export_triton(triton_kernels.add_optional, "k.bundle", *calls, target=self.target)
        launches = [([1], [out, first, second]) for first in (None, two) for second in (None, two)]
        results = self.through_gantry(params, launches, "out")
        self.assertEqual([result.item() for result in results], [1, 103, 13, 115])

    @needs_cutile
    def test_cutile_matmul(self):
        self.compare_matmul(
            cutile_kernels.matmul, [(grid, [*arrays, 64, 64, 32]) for grid, *arrays in self.matmuls()]
        )

    @needs_cutile
    def test_cutile_layer_norm(self):
        launches = [(grid, [*arrays, 1e-5, 256]) for grid, arrays in self.layer_norms()]
        self.compare_layer_norm(cutile_kernels.layer_norm, launches)

    @needs_cutile
    def test_cutile_attention(self):
        launches = [(grid, [*arrays, 0.125, 64, 64]) for grid, arrays in self.attentions()]
        self.compare_attention(cutile_kernels.attention, launches)

    def add_400_times(self, export, kernel, grid, target):
        x = torch.zeros(3072, device="cuda")
        params = export(kernel, "k.bundle", Call(x, 1.0), target=target)
        launches = [(grid, [x, 1.0]), (grid, [x, 2.0]), (grid, [torch.zeros(3073, device="cuda")[1:], 3.0])]
        results = self.through_gantry(params, launches, "x", pdl=True)
        self.assertEqual([result[-3072:].unique().tolist() for result in results], [[400], [800], [1200]])
        return [second["pdl"] for _, second in self.reports]

    def test_triton_runs_with_pdl(self):
        self.assertTrue(
            all(self.add_400_times(export_triton, triton_kernels.add_after_wait, [24], self.target))
        )

    @needs_cutile
    def test_tile_ir_runs_with_pdl_and_again_after_an_eviction(self):
        for _ in range(2):
            self.assertTrue(all(self.add_400_times(export_cutile, cutile_kernels.add_after_wait, [24], None)))
            self.gantry("evict", "--all")

    @needs_cutile
    def test_cutile_clusters_take_the_grid_of_the_launcher(self):
        self.assertFalse(
            any(self.add_400_times(export_cutile, cutile_kernels.add_in_clusters, [3], self.target))
        )

    def test_triton_scratch_memory_holds_its_descriptors(self):
        x, scratch = torch.ones(32, 32, device="cuda"), torch.zeros(64, device="cuda")
        params = export_triton(triton_kernels.add_by_descriptor, "k.bundle", Call(x, 32), target=self.target)
        (result,) = self.through_gantry(params, [([2], [x, 32, scratch])], "x")
        self.assertEqual(result.unique().tolist(), [401])


@needs_gpu
class Boundaries(GantryTest):
    """Values at which a launcher changes a type or rounds, most of which no call of the export shows."""

    def setUp(self):
        super().setUp()
        self.target = self.start_daemon()["target"]

    def own_result(self, kernel, args):
        out = torch.zeros(8, dtype=torch.int64, device="cuda")
        if is_cutile(kernel):
            ct.launch(torch.cuda.current_stream(), (1,), kernel, (out, *args.values()))
        else:
            kernel.device_caches.clear()  # Triton's cache takes constants that compare equal for the same.
            kernel[(1,)](out, **args)
        return out.tolist()

    def compare(self, kernel, shown, launched):
        """Each of `shown` and `launched` is a dict of the arguments after `out`."""
        out = torch.zeros(8, dtype=torch.int64, device="cuda")
        export = export_cutile if is_cutile(kernel) else export_triton
        export(kernel, "k.bundle", *(Call(out, **args) for args in shown), target=self.target)
        shape = {"out": {"shape": [8]}} if is_cutile(kernel) else {}
        results = self.run_each("k.bundle", [args | shape for args in launched])
        for args, result in zip(launched, results, strict=True):
            with self.subTest(str(args)):
                self.assertEqual(result, self.own_result(kernel, args))
        self.assertTrue(any(map(any, results)), "the kernel stored nothing")

    def compare_values(self, kernel, name, shown, launched):
        self.compare(kernel, [{name: value} for value in shown], [{name: value} for value in launched])

    def test_triton_signed_integers(self):
        self.compare_values(triton_kernels.integer_facts, "n", [2**30, 2**40], SIGNED_BOUNDARIES)

    def test_triton_unsigned_integers(self):
        self.compare_values(triton_kernels.integer_facts, "n", [2**63], UNSIGNED_BOUNDARIES)

    def test_triton_integers_that_are_not_specialized(self):
        self.compare_values(triton_kernels.unspecialized_integer_facts, "n", [1, 2**40], SIGNED_BOUNDARIES)

    def test_triton_annotated_integers(self):
        self.compare_values(triton_kernels.annotated_integer_facts, "n", [1], SIGNED_BOUNDARIES)

    def test_triton_ones_in_every_combination(self):
        launched = [{"m": m, "n": n, "other": other} for m in (1, 3) for n in (1, 3) for other in (1, 3)]
        self.compare(triton_kernels.halve_difference, launched[-1:], launched)

    def test_triton_tuples(self):
        out = torch.zeros(8, dtype=torch.int64, device="cuda")
        export_triton(triton_kernels.area, "k.bundle", Call(out, (3, 4)), target=self.target)
        tried = [(3, 4), (1, 16)]
        results = self.run_each("k.bundle", [{"sides_0": a, "sides_1": b} for a, b in tried])
        self.assertEqual(results, [self.own_result(triton_kernels.area, {"sides": each}) for each in tried])
        self.assertEqual([result[:2] for result in results], [[12, 0], [16, -1]])

    def test_triton_floats_are_rounded_alike(self):
        # Two lie just past a halfway point of f16 and of bf16, and two are subnormal in f16 and in f32.
        values = [0.1, 1.999, -1.999, 1 + 2**-11 + 2**-40, 1 + 2**-8 + 2**-40, 1e-7, 1e-40, -0.0, math.inf]
        names = ("plain", "half", "brain", "double")
        launched = [dict.fromkeys(names, value) | {"flag": value > 1} for value in values]
        self.compare(triton_kernels.float_bits, launched[:1], launched)

    def test_triton_float_constants(self):
        self.compare_values(triton_kernels.constant_as_double, "C", FLOAT_CONSTANTS, FLOAT_CONSTANTS)

    def test_triton_constants_of_mixed_types_and_rounded_to_a_float(self):
        shown = [2**24 + 1, 0.1]
        self.compare_values(triton_kernels.add_constant, "C", shown, [*shown, ctypes.c_float(0.1).value])

    @needs_cutile
    def test_cutile_scalars_and_constants(self):
        launched = [
            {"n": n, "wide": wide, "a": a, "C": constant}
            for n, wide, a in ((1, 1, 0.1), (2**30 + 1, 2**30 + 1, -0.0), (-(2**31), 2**62, 1e-40))
            for constant in (1.0, 1.00000001, 0.1, -2.5)
        ]
        self.compare(cutile_kernels.scalar_bits, launched[:4], launched)

    @needs_cutile
    def test_cutile_grids_that_the_launcher_refuses_are_refused(self):
        x = torch.zeros(128, device="cuda")
        with self.assertRaisesRegex(ValueError, "24-bit limit"):
            ct.launch(torch.cuda.current_stream(), (2**24,), cutile_kernels.add_after_wait, (x, 1.0))
        export_cutile(cutile_kernels.add_after_wait, "k.bundle", Call(x, 1.0), target=self.target)
        launch = {"launch": "k", "grid": [2**24], "args": {"x": {"buffer": "x", "shape": [128]}, "amount": 1}}
        job = {"kernels": {"k": {"source": "k.bundle"}}, "buffers": {"x": {"type": "f32", "count": 128}}}
        Path("job.json").write_text(json.dumps(job | {"steps": [launch]}))
        self.assertIn("limit of 16777215 blocks", self.gantry("run", "job.json", status=1))
