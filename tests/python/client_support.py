"""One daemon for a module's tests of the client, and a client for each test."""

import contextlib
import subprocess
import sys
import unittest

import gantry
from support import GantryTest

ADD = """__global__ void add(int* x, int amount, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] += amount;
}"""


def setUpModule():
    host = GantryTest()
    unittest.addModuleCleanup(host.doCleanups)
    host.setUp()
    host.start_daemon()


class ClientTest(unittest.TestCase):
    transport = "shm"

    def setUp(self):
        self.gpu = self.enterContext(gantry.connect(transport=self.transport))
        self.add = self.gpu.kernel(ADD, entry="add", params=["ptr x", "i32 amount", "i32 n"])
        self.batch = gantry.Batch()

    def run_batch(self):
        """Gives its report, and clears it."""
        try:
            return self.gpu.submit(self.batch, report=True).report()
        finally:
            self.batch.clear()

    def assertHolds(self, buffer, values):
        self.assertEqual(buffer.read().tolist(), values)

    @contextlib.contextmanager
    def assertFails(self, code, words):
        with self.assertRaisesRegex(gantry.Error, words) as caught:
            yield
        self.assertEqual(caught.exception.code, gantry.Code[code], caught.exception)

    def python(self, *arguments):
        done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
        self.assertEqual((done.returncode, done.stderr), (0, ""), done.stdout)
        return done.stdout
