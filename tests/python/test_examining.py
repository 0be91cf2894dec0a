"""Checking, profiling, and saving a batch as a job."""

import json
import pickle
import subprocess
import tempfile
import traceback
from pathlib import Path

import gantry
from client_support import ClientTest, setUpModule  # noqa: F401

STORE = """__global__ void store(unsigned short* x, int at, unsigned short bits) {
  printf("at %d \\xff\\n", at);
  x[at] = bits;
}"""


class Examining(ClientTest):
    def checked(self, **options):
        gpu = self.enterContext(gantry.connect(transport=self.transport, check=True, **options))
        return gpu, gpu.kernel(STORE, entry="store", params=["ptr x", "i32 at", "u16 bits"])

    def test_a_new_nan_names_its_buffer_in_both_types_of_half(self):
        gpu, store = self.checked()
        for dtype, nan in [("f16", 0x7E00), ("bf16", 0x7FC0)]:
            self.batch.clear()
            self.batch.launch(store, gpu.buffer(4, dtype, name="logits"), 1, nan)
            with self.assertRaisesRegex(gantry.Error, "(?s)(?=.*NaN)(?=.*logits)"):
                gpu.submit(self.batch, report=True).wait()

    def test_a_label_changes_the_name_and_the_type(self):
        gpu, store = self.checked()
        bits = gpu.buffer(4, "u16")
        self.batch.launch(store, bits, 0, 0x7E00)
        gpu.submit(self.batch, report=True).wait()
        gpu.label(bits[2:], "halves", "f16")
        self.batch.launch(store, bits, 1, 0x7E00)
        with self.assertRaisesRegex(gantry.Error, "(?s)item 1.*halves"):
            gpu.submit(self.batch, report=True).wait()
        with self.assertFails("INVALID_ARGUMENT", "another client"):
            self.gpu.label(bits, "mine")

    def test_a_report_has_what_was_printed_and_nans_can_be_allowed(self):
        gpu, store = self.checked(allow_nan=True)
        self.batch.launch(store, gpu.buffer(4, "f16"), 1, 0x7E00)
        report = gpu.submit(self.batch, report=True).report()
        self.assertEqual((report.printed, report.warnings), ("at 1 \ufffd\n", []))

    def test_a_failed_batchs_text_is_on_its_ticket_and_in_its_error(self):
        gpu, store = self.checked()
        x = gpu.buffer(4, "u16")
        self.batch.launch(store, x, 0, 1, grid=0)
        self.batch.launch(store, x, 4, 1)
        ticket = gpu.submit(self.batch, report=True)
        self.assertEqual((ticket.printed, ticket.warnings), ("", []))
        with self.assertRaisesRegex(gantry.Error, "item 1") as caught:
            ticket.wait()
        self.assertEqual(ticket.printed, "at 4 \ufffd\n")
        self.assertIn("grid", ticket.warnings[0])
        error = pickle.loads(pickle.dumps(caught.exception))
        self.assertEqual((error.printed, error.warnings), (ticket.printed, ticket.warnings))
        self.assertIn("The batch printed:\nat 4", "".join(traceback.format_exception(error)))

    def test_a_profile_has_each_item_and_the_batch_runs_once(self):
        x = self.gpu.buffer(8, "i32")
        self.batch.fill(x[4:], 5)
        self.batch.launch(self.add, x, 1, 8, grid=2, block=4)
        report = self.gpu.submit(self.batch, profile=True).report()
        fill, add = report.profile
        self.assertEqual((fill.index, fill.name, fill.grid), (0, "fill", (0, 0, 0)))
        self.assertEqual((add.index, add.name, add.grid, add.block), (1, "add", (2, 1, 1), (4, 1, 1)))
        self.assertAlmostEqual(fill.share + add.share, 1)
        self.assertRegex(report.profile_table, r"1 +add .*\n +total")
        self.assertHolds(x, [1] * 4 + [6] * 4)
        self.assertEqual(self.run_batch().profile, [])

    def test_a_saved_batch_runs_as_a_job_with_its_names_and_types(self):
        x = self.gpu.array([1, 2, 3], "i32", name="x")
        y = self.gpu.array([0.5, 2], "bf16", name="y")
        self.batch.launch(self.add, x[1:], 10, 2, block=2)
        self.batch.fill(y[1:], 3)
        path = Path(self.enterContext(tempfile.TemporaryDirectory())) / "saved.json"
        self.gpu.save_job(path, self.batch)
        self.assertHolds(x, [1, 2, 3])
        job = json.loads(path.read_text())
        job["steps"] += [{"read": "x"}, {"read": "y"}]
        path.write_text(json.dumps(job))
        lines = subprocess.check_output(["gantry", "run", path], text=True).splitlines()
        self.assertEqual([json.loads(line)["values"] for line in lines[1:]], [[1, 12, 13], [0.5, 3]])


class ExaminingOverGrpc(Examining):
    transport = "grpc"
