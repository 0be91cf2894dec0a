"""Client.tune(). A slow candidate naps for milliseconds, so that the winner is certain."""

import gc
import os
import re
import tempfile
import unittest.mock
from pathlib import Path

import gantry
from client_support import ClientTest, setUpModule  # noqa: F401

ROOT = Path(__file__).parents[2]
NAP = """__global__ void nap(float* x, float amount, int ms) {
  for (int i = 0; i < ms; ++i) __nanosleep(1000000);
  x[threadIdx.x] += amount;
}"""


class Tuning(ClientTest):
    def setUp(self):
        super().setUp()
        self.store = self.enterContext(tempfile.TemporaryDirectory())
        self.enterContext(unittest.mock.patch.dict(os.environ, GANTRY_TUNING_DIR=self.store))
        self.nap = self.gpu.kernel(NAP, entry="nap", params=["ptr x", "f32 amount", "i32 ms"])
        self.x = self.gpu.array([1, 2], "f32")

    def build(self, batch, ms, amount=1):
        batch.launch(self.nap, self.x, amount, ms, block=2)

    def test_settings_are_crossed_and_the_fastest_that_agrees_wins(self):
        seen = []
        settings = {"ms": [30, 0], "amount": [1, 2]}
        tuning = self.gpu.tune(settings, self.build, progress=lambda *step: seen.append(step))
        self.assertEqual((tuning.best.index, tuning.best.settings), (2, {"ms": 0, "amount": 1}))
        self.assertLess(tuning.best.time, tuning.candidates[0].time)
        dropped = tuning.candidates[3]
        self.assertEqual((dropped.time, dropped.error.code), (None, gantry.Code.DATA_LOSS))
        self.assertEqual((seen[0], seen[-1][0]), (("compiling", 0, 4), "finals"))
        self.assertHolds(self.x, [1, 2])
        self.gpu.submit(tuning.best.batch).wait()
        self.assertHolds(self.x, [2, 3])

        self.assertEqual((tuning.from_store, len(os.listdir(self.store))), (False, 1))
        self.assertTrue(self.gpu.tune(settings, self.build).from_store)
        self.assertFalse(self.gpu.tune(settings, self.build, remeasure=True).from_store)

    def test_batches_are_candidates_and_the_tolerance_and_outputs_arrive(self):
        batches = [gantry.Batch(), gantry.Batch()]
        for batch, amount in zip(batches, (1, 1.1), strict=True):
            self.build(batch, 0, amount)
        self.assertIn("element 0", str(self.gpu.tune(batches).candidates[1].error))
        self.assertIn("element 1", str(self.gpu.tune(batches, outputs=[self.x[1:]]).candidates[1].error))
        self.assertIsNone(self.gpu.tune(batches, tolerance=0.1).candidates[1].error)

    def test_an_exception_in_progress_stops_the_tuning(self):
        def interrupt(*step):
            raise KeyboardInterrupt

        with self.assertRaises(KeyboardInterrupt):
            self.gpu.tune([{"ms": 500}], self.build, progress=interrupt)
        self.assertEqual(os.listdir(self.store), [])

    def test_progress_may_free_a_buffer(self):
        spare = [self.gpu.buffer(1, "f32")]
        self.gpu.tune([{"ms": 0}], self.build, progress=lambda *step: spare and (spare.clear(), gc.collect()))
        self.assertEqual(spare, [])

    def test_wrong_candidates_are_refused(self):
        with self.assertRaisesRegex(TypeError, "candidate 0 is a dict. Without `build`"):
            self.gpu.tune([{"ms": 0}])
        with self.assertRaisesRegex(TypeError, r"setting 'ms' takes a list of values, such as \[0\]"):
            self.gpu.tune({"ms": 0}, self.build)
        with self.assertFails("INVALID_ARGUMENT", "no candidates"):
            self.gpu.tune([])

    def test_the_manuals_sample_scales_its_input(self):
        page = (ROOT / "docs/tuning.md").read_text()
        (sample,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
        (code,) = re.findall(r"```cpp\n(// scale.cu\n.*?)```", page, re.DOTALL)
        params = ["ptr<f32> x", "f32 a", "i32 n", "const i32 EACH"]
        x = self.gpu.array([3] * 4096, "f32")
        exec(sample, {"gpu": self.gpu, "scale": self.gpu.kernel(code, entry="scale", params=params), "x": x})
        self.assertEqual(set(x.read()), {6})

    def test_the_benchmarks_half_for_gantry_runs_on_the_host_device(self):
        if self.gpu.device.kind != "host":
            self.skipTest("on a GPU it is a benchmark")
        self.assertIn("takes the stored result", self.python(ROOT / "bench/tuning_vs_triton.py"))
