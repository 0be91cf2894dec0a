"""Triton's own launcher without a GPU, to compare with the variant that a daemon gives a launch."""

import contextlib
import importlib
from types import SimpleNamespace
from unittest import mock

import triton
import triton.compiler
import triton.language as tl
from gantry.export import Array, export_triton
from gantry.export._bundle import Variant, write_bundle
from support import GantryTest, code_in
from triton.backends.compiler import GPUTarget

ROW = Array("f32", [1024])
OUT = Array("i64", [8])
SCRATCH_ARGS = ["ptr 0"] * (1 if triton.__version__.startswith("3.4.") else 2)


def tensor(dtype="float32"):
    """As much of a tensor as Triton's launcher needs."""
    return SimpleNamespace(
        dtype=f"torch.{dtype}", data_ptr=lambda: 0, shape=(8,), stride=lambda: (1,), element_size=lambda: 4
    )


def function_of(kernel):
    while not isinstance(kernel, triton.JITFunction):
        kernel = kernel.fn
    return kernel


@contextlib.contextmanager
def without_a_gpu(kernel, compile):
    """Lets `kernel.run(..., warmup=True)` go through the kernel's decorators, as far as `compile`."""
    driver = SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda _: 0,
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
    )
    jit = importlib.import_module("triton.runtime.jit")
    with (
        mock.patch.object(jit, "driver", SimpleNamespace(active=driver)),
        mock.patch.object(triton.compiler, "compile", compile),
    ):
        try:
            yield
        finally:
            function_of(kernel).device_caches.clear()


def leaves(name, value, path):
    if not isinstance(value, tuple):
        return [(name, value, path)]
    labels = getattr(value, "_fields", range(len(value)))
    return [
        leaf for i, label in enumerate(labels) for leaf in leaves(f"{name}_{label}", value[i], (*path, i))
    ]


def launchers_code(kernel, variant, **args):
    """The cubin that Triton's launcher compiles for the arguments, given only the variant's alignments."""
    args = {"out": tensor("int64")} | args
    names = kernel.arg_names
    paths = {n: path for name in args for n, _, path in leaves(name, args[name], (names.index(name),))}
    aligned = {paths[name] for name in variant.get("hints", {})}
    compile = triton.compiler.compile

    def compile_aligned(source, **rest):
        source.attrs = {path: hint for path, hint in source.attrs.items() if path in aligned}
        return compile(source, **rest)

    with without_a_gpu(kernel, compile_aligned):
        return kernel.run(grid=(1,), warmup=True, **args).asm["cubin"]


class VariantTest(GantryTest):
    """Shows which variant a daemon gives each launch of a kernel whose first parameter is `out`."""

    def setUp(self):
        super().setUp()
        self.start_daemon("--device", "host")

    def export(self, kernel, *calls, **options):
        """Also writes marks.bundle, whose variants assume the same, but are source that stores a number."""
        self.params = export_triton(kernel, "k.bundle", *calls, **options)
        self.variants = self.manifest("k.bundle")["variants"]
        source = b"template <class... T> __global__ void k(int* out, int mark, T...) { *out = mark; }"
        types = {"i32": "int", "i64": "long", "u64": "unsigned long"}
        marks = []
        for mark, variant in enumerate(self.variants):
            integers = [arg for arg in variant["args"] if arg.split()[0] in types]
            entry = f"k<{', '.join(types[arg.split()[0]] for arg in integers)}>"
            assumed = {key: variant[key] for key in ("hints", "constants", "when") if key in variant}
            marks.append(Variant(source, entry, args=["out", f"i32 {mark}", *integers], **assumed))
        write_bundle("marks.bundle", "k", self.params, marks)
        return self.params

    def chosen(self, launches):
        return [self.variants[out[0]] for out in self.run_each("marks.bundle", launches)]

    def refusal(self, launch):
        return self.run_each("marks.bundle", [launch], status=1)

    def expect_launchers_code(self, kernel, launches, **constants):
        """Each launch is the launcher's keywords after `out`. Gantry's launches also pass `constants`."""
        declared = [param.split()[-1] for param in self.params]

        def for_job(value):
            value = value.value if isinstance(value, tl.constexpr) else value
            return "out0" if hasattr(value, "data_ptr") else value

        def job_args(args):
            flat = [leaf for name in args for leaf in leaves(name, args[name], ())]
            return {name: for_job(value) for name, value, _ in flat if name in declared} | constants

        for args, variant in zip(launches, self.chosen(list(map(job_args, launches))), strict=True):
            self.assertTrue(code_in("k.bundle", variant) == launchers_code(kernel, variant, **args), args)
