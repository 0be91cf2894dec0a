"""A device and a network that the recorder can use without a GPU.

Each kernel here is CUDA C++, which a daemon can run, and has a twin in NumPy, which the simulated device
runs.
"""

import struct

import numpy as np
from gantry.export._recording.graph import Code, Edge, Graph, Launch, Span, Transfer
from gantry.export._recording.layout import PITCHED
from gantry.export._recording.network import Memory
from gantry.export._recording.proof import DeviceError
from gantry.export._recording.rows import Port

WIDTH = 4
ROW_BYTES = 4 * WIDTH
SOURCE = Code(b"""
struct Args { float* out; const float* a; const float* b; int count, padding, a_step, b_step; };
struct Factor { float value; };
extern "C" __global__ void combine(Factor factor, Args args) {
  const int row = blockIdx.x, i = threadIdx.x;
  if (row < args.count)
    args.out[4 * row + i] = factor.value * args.a[args.a_step * row + i] + args.b[args.b_step * row + i];
}""")
ARGS = struct.Struct("<3Q4i")


def combine(out, a, b, rows, factor=1.0, a_step=WIDTH, b_step=WIDTH, padding=0):
    """Gives the launch of `out = factor * a + b`. With a step of 0, all rows use that input's first."""
    params = struct.pack("<f", factor), ARGS.pack(out, a, b, rows, padding, a_step, b_step)
    return Launch(SOURCE, "combine", params, (rows, 1, 1), (WIDTH, 1, 1))


class Device:
    """A proof.Device. New memory holds leftovers, and any access outside an allocation faults."""

    def __init__(self, start=0x7E00_0000_0000):
        self.allocations = {}
        self.read_only = set()
        self.next = start

    def allocate(self, size):
        address = self.next
        self.allocations[address] = np.full(size, 0x3C, np.uint8)
        self.next += (size // 512 + 2) * 512
        return address

    def protect(self, address):
        self.read_only.add(address)

    def view(self, address, size, writing=False):
        for start, memory in self.allocations.items():
            if 0 <= address - start <= len(memory) - size and not (writing and start in self.read_only):
                return memory[address - start : address - start + size]
        raise DeviceError("illegal address")

    def write(self, address, data):
        self.view(address, len(data), writing=True)[:] = np.frombuffer(data, np.uint8)

    def read(self, address, size):
        return self.view(address, size).tobytes()

    def copy(self, to, source, size):
        self.write(to, self.read(source, size))

    def fill(self, to, size, pattern, pattern_bytes):
        self.write(to, pattern.to_bytes(pattern_bytes, "little") * (size // pattern_bytes))

    def record(self, work):
        return work

    def transfer(self, node):
        for line in range(node.height):
            if node.pattern_bytes:
                self.fill(node.to + line * node.to_pitch, node.width, node.source, node.pattern_bytes)
            else:
                self.copy(node.to + line * node.to_pitch, node.source + line * node.source_pitch, node.width)

    def launch(self, launch, params):
        if launch.code is PITCHED:
            return self.transfer(Transfer(*struct.unpack("<7Q", params[0])))
        factor = np.frombuffer(params[0], np.float32)
        out, a, b, rows, _, a_step, b_step = ARGS.unpack(params[1])
        for row in range(rows):
            x, y = (
                self.view(p + 4 * step * row, ROW_BYTES).view(np.float32)
                for p, step in ((a, a_step), (b, b_step))
            )
            self.write(out + row * ROW_BYTES, (factor * x + y).tobytes())


class Capture:
    whole_outputs = (0,)

    def __init__(self, network, size):
        self.network, self.size, self.outputs = network, size, network.outputs
        device = network.device
        ports = [
            Span(device.allocate(size * ROW_BYTES), size * ROW_BYTES) for _ in network.inputs + self.outputs
        ]
        scratch = Span(device.allocate(4 * size * ROW_BYTES), 4 * size * ROW_BYTES)
        nodes = network.nodes(size, *(span.address for span in [*ports, scratch]), **network.addresses())
        self.graph = Graph(nodes, [Edge(i, i + 1) for i in range(len(nodes) - 1)])
        self.memory = Memory(ports, [scratch], list(network.tensors.values()))

    def run(self, inputs):
        device = self.network.device
        for span, rows in zip(self.memory.ports, inputs, strict=False):
            device.write(span.address, rows.tobytes())
        for node in self.graph.in_line():
            device.launch(node, node.params) if isinstance(node, Launch) else device.transfer(node)
        answers = self.memory.ports[len(inputs) :]
        return [np.frombuffer(device.read(*span), np.float32).reshape(-1, WIDTH) for span in answers]


class Network:
    """A network.Network with the graph `nodes(rows, *inputs, *outputs, scratch, **tensors)` of addresses."""

    origin = None
    twin = None

    def __init__(self, nodes, inputs=("x",), outputs=("y",), fixed=(), start=0x7F00_0000_0000, **tensors):
        """The tensors that `fixed` names cannot be moved."""
        self.nodes, self.fixed = nodes, fixed
        self.device = Device(start)
        self.inputs, self.outputs = (
            [Port(name, "f32", (WIDTH,)) for name in names] for names in (inputs, outputs)
        )
        self.example = [np.array([[1, 2, 3, 4]], np.float32) for _ in inputs]
        self.tensors = {
            name: self.place(np.array(values, np.float32).tobytes()) for name, values in tensors.items()
        }

    def place(self, data):
        span = Span(self.device.allocate(len(data)), len(data))
        self.device.write(span.address, data)
        return span

    def addresses(self):
        return {name: span.address for name, span in self.tensors.items()}

    def capture(self, size):
        return Capture(self, size)

    def call(self, inputs):
        return self.capture(len(inputs[0])).run(inputs)

    def move(self):
        moved = {
            name: self.place(self.read(span)) for name, span in self.tensors.items() if name not in self.fixed
        }
        for name in moved:
            del self.device.allocations[self.tensors[name].address]
        self.tensors |= moved
        return {span.address for span in moved.values()}

    def read(self, span):
        return self.device.read(*span)

    def read_variables(self, code):
        return {}

    def waiting_twin(self, code, symbol):
        return self.twin
