"""A client that outlives its daemon. docs/cluster.md shows it."""

import time

import gantry

CODE = "__global__ void add(int* x, int amount) { x[threadIdx.x] += amount; }"


class Counter:
    def __init__(self, gpu):
        self.gpu, self.total, self.buffer = gpu, 0, None
        self.kernel = gpu.kernel(CODE, entry="add", params=["ptr<i32> x", "i32 amount"])

    def add(self, amount, patience=60):
        deadline = time.monotonic() + patience
        while True:
            try:
                if self.buffer is None:
                    self.buffer = self.gpu.array([self.total], "i32")
                batch = gantry.Batch()
                batch.launch(self.kernel, self.buffer, amount, block=1)
                self.gpu.submit(batch).wait()
                self.total = int(self.buffer.read()[0])
                return self.total
            except gantry.Error as error:
                lost = error.code in (gantry.Code.UNAVAILABLE, gantry.Code.DATA_LOSS)
                if not lost or time.monotonic() > deadline:
                    raise
                self.buffer = None
                time.sleep(0.01)
