"""On a GPU, an exported kernel gives the very bits that its own launcher does. It needs PyTorch."""

import importlib.util
import json
import unittest
from pathlib import Path

import cuda.tile as ct
import cutile_kernels
import triton_kernels
from gantry.export import Call, export_cutile, export_triton
from support import GantryTest

torch = importlib.import_module("torch") if importlib.util.find_spec("torch") else None


def random(*shape, dtype="float16"):
    return torch.randn(shape, device="cuda").to(getattr(torch, dtype))


def memory_of(tensor):
    return torch.empty(0, dtype=tensor.dtype, device="cuda").set_(tensor.untyped_storage()).tolist()


@unittest.skipUnless(torch and torch.cuda.is_available(), "needs a GPU and PyTorch")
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
        is_cutile = isinstance(kernel, ct.kernel)
        calls = [Call(*values, **options) for _, values in launches]
        export = export_cutile if is_cutile else export_triton
        params = export(kernel, "k.bundle", *calls, target=self.target, generic=False)
        results = self.through_gantry(params, launches, out)
        self.assertGreater(json.loads(self.gantry("status", "--json"))["replayed_batches"], 0)

        position = [param.split()[-1] for param in params].index(out)
        for (grid, values), result in zip(launches, results, strict=True):
            if is_cutile:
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

    def test_cutile_matmul(self):
        self.compare_matmul(
            cutile_kernels.matmul, [(grid, [*arrays, 64, 64, 32]) for grid, *arrays in self.matmuls()]
        )

    def test_cutile_layer_norm(self):
        launches = [(grid, [*arrays, 1e-5, 256]) for grid, arrays in self.layer_norms()]
        self.compare_layer_norm(cutile_kernels.layer_norm, launches)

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

    def test_tile_ir_runs_with_pdl_and_again_after_an_eviction(self):
        for _ in range(2):
            self.assertTrue(all(self.add_400_times(export_cutile, cutile_kernels.add_after_wait, [24], None)))
            self.gantry("evict", "--all")

    def test_cutile_clusters_take_the_grid_of_the_launcher(self):
        self.assertFalse(
            any(self.add_400_times(export_cutile, cutile_kernels.add_in_clusters, [3], self.target))
        )

    def test_triton_scratch_memory_holds_its_descriptors(self):
        x, scratch = torch.ones(32, 32, device="cuda"), torch.zeros(64, device="cuda")
        params = export_triton(triton_kernels.add_by_descriptor, "k.bundle", Call(x, 32), target=self.target)
        (result,) = self.through_gantry(params, [([2], [x, 32, scratch])], "x")
        self.assertEqual(result.unique().tolist(), [401])
