"""All of export_torch that follows the capture, on described graphs of the tests' own kernels."""

import contextlib
import dataclasses
import io
import itertools
import math
import os
import signal
import struct
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import numpy as np
from client_support import ClientTest, setUpModule  # noqa: F401
from gantry.export import ExportError
from gantry.export._recording import checks, children, proof, recorder
from gantry.export._recording.direct_outputs import write_directly
from gantry.export._recording.graph import Code, Edge, Graph, Transfer
from gantry.export._recording.model import (
    FIRST_PORT,
    SCRATCH,
    CopyItem,
    LaunchItem,
    Origin,
    Place,
    Relocation,
)
from gantry.export._recording.model_file import write_model
from gantry.export._recording.proof import DeviceError, prove
from gantry.export._recording.recorder import record
from gantry.export._recording.rows import Port, difference, invent
from simulated import ROW_BYTES, SOURCE, Capture, Device, Network, combine

BIAS = [10, 20, 30, 40]
X = np.arange(44, dtype=np.float32).reshape(11, 4)


def export(network, sizes=(1, 3, 8), device=None):
    """Gives the proven model, its weights and its file."""
    weights, file = io.BytesIO(), io.BytesIO()
    recording = record(network, sizes, weights, lambda line: None)
    weights.seek(0)
    prove(recording, weights, device or Device())
    write_model(recording.model, io.BytesIO(weights.getvalue()), file)
    return recording.model, weights.getvalue(), file.getvalue()


def add_bias(rows, x, y, scratch, bias):
    return [combine(scratch, x, bias, rows, 2, b_step=0), None, Transfer(y, scratch, rows * ROW_BYTES)]


def publish(test, file):
    path = Path(test.enterContext(tempfile.TemporaryDirectory()), "a.model")
    path.write_bytes(file)
    test.gpu.publish("recorded", path)
    test.addCleanup(test.gpu.unpublish, "recorded")
    return test.gpu.model("recorded")


class Served(ClientTest):
    """A real daemon runs the files."""

    def serve(self, network):
        self.model, self.weights, file = export(network)
        return publish(self, file)

    def assertAnswers(self, model, wanted):
        for size in model.sizes:
            np.testing.assert_array_equal(model(X, size=size), wanted)

    def test_the_file_holds_each_used_tensor_once_and_no_other(self):
        def nodes(rows, x, y, scratch, bias, same, unused):
            return [combine(scratch, x, bias, rows, 2, b_step=0), combine(y, scratch, same, rows, b_step=0)]

        model = self.serve(Network(nodes, bias=BIAS, same=BIAS, unused=[7, 7, 7, 7], fixed=["same"]))
        self.assertEqual(model.sizes, (1, 3, 8))
        self.assertAnswers(model, 2 * X + 2 * np.float32(BIAS))
        self.assertEqual(self.weights.rstrip(b"\0"), np.float32(BIAS).tobytes())

    def test_inputs_and_outputs_keep_their_names_and_need_no_weights(self):
        def nodes(rows, seen, memory, move, next_memory, scratch):
            return [combine(move, seen, memory, rows, -1), combine(next_memory, seen, memory, rows)]

        agent = self.serve(Network(nodes, inputs=("seen", "memory"), outputs=("move", "memory")))
        answer = agent(seen=X, memory=3 * X)
        np.testing.assert_array_equal([answer["move"], answer["memory"]], [2 * X, 4 * X])

    def test_copies_and_fills_may_have_several_lines(self):
        def nodes(rows, x, y, scratch):
            (half,) = struct.unpack("<I", struct.pack("<f", 0.5))
            return [
                Transfer(y, 0, rows * ROW_BYTES, pattern_bytes=1),
                Transfer(y, x + 8, 8, height=rows, to_pitch=ROW_BYTES, source_pitch=ROW_BYTES),
                Transfer(y + 12, half, 4, pattern_bytes=4, height=rows, to_pitch=ROW_BYTES),
            ]

        self.assertAnswers(self.serve(Network(nodes)), [[row[2], row[3], 0, 0.5] for row in X])

    def test_a_tensor_that_a_pass_writes_in_part_keeps_its_other_values(self):
        def nodes(rows, x, y, scratch, padded):
            return [
                Transfer(padded, x, 8, height=rows, to_pitch=ROW_BYTES, source_pitch=ROW_BYTES),
                combine(y, padded, padded, rows),
            ]

        model = self.serve(Network(nodes, padded=BIAS * 8))
        self.assertAnswers(model, [[2 * row[0], 2 * row[1], 60, 80] for row in X])

    def test_a_kernel_may_work_in_a_tensor_that_outlives_the_call(self):
        def nodes(rows, x, y, scratch, room):
            return [combine(room, x, x, rows), combine(y, room, x, rows)]

        self.assertAnswers(self.serve(Network(nodes, room=[0] * 32)), 3 * X)

    def test_an_integer_and_stale_padding_that_look_like_an_address_stay_as_they_are(self):
        def nodes(rows, x, y, scratch, bias):
            return [combine(y, x, bias, rows, b_step=0, padding=0x7F00)]

        # The weights are moved to 0x7F00_0000_0000, which the count of rows and that padding point into.
        network = Network(nodes, bias=BIAS, start=0x7D00_0000_0000)
        move = network.move

        def move_there():
            network.device.next = 0x7F00_0000_0000
            return move()

        network.move = move_there
        self.assertAnswers(self.serve(network), X + BIAS)
        self.assertEqual([each.position for each in self.model.sizes[8][0].relocations], [0, 8, 16])

    def test_a_model_of_another_architecture_is_refused_in_plain_words(self):
        network = Network(add_bias, bias=BIAS)
        network.origin = Origin("sm_70", "Tesla V100", 12040, "PyTorch 2.11")
        with self.assertFails("FAILED_PRECONDITION", "sm_70"):
            self.serve(network)


class Refusals(unittest.TestCase):
    def assertRefused(self, network, words, sizes=(1, 3, 8)):
        with self.assertRaisesRegex(ExportError, words):
            export(network, sizes)

    def test_one_row_that_reads_one_other_at_one_size(self):
        for reader, read in itertools.permutations(range(5), 2):

            def nodes(rows, x, y, scratch, reader=reader, read=read):
                leak = combine(y + reader * ROW_BYTES, x + read * ROW_BYTES, x + reader * ROW_BYTES, 1, 1e-3)
                return [Transfer(y, x, rows * ROW_BYTES), leak if rows == 5 else None]

            self.assertRefused(Network(nodes), "among 5 rows, one row's 'y' depends on the other", (1, 5, 8))

    def test_rows_that_mix_only_where_the_input_has_one_of_the_examples_values(self):
        class Comparing(Device):
            def copy(self, to, source, size):
                self.write(to, (self.view(source, size).view(np.float32) == 1).astype(np.float32).tobytes())

        def nodes(rows, x, y, scratch):
            return [Transfer(scratch, x, rows * ROW_BYTES), combine(y, x, scratch, rows, b_step=0)]

        network = Network(nodes)
        network.device.__class__ = Comparing
        self.assertRefused(network, "depends on the other rows")

    def test_answers_that_no_comparison_could_fail_on(self):
        self.assertRefused(Network(add_bias, bias=[math.nan] * 4), "'y' is all NaN on the test rows")

        def nodes(rows, x, y, scratch):
            return [combine(scratch, scratch, x, rows, -1), Transfer(y, scratch, rows * ROW_BYTES)]

        self.assertRefused(Network(nodes), "by more than rounding explains")

    def test_an_answer_that_depends_on_the_number_of_rows(self):
        network = Network(lambda rows, x, y, scratch: [combine(y, x, x, rows, rows)])
        self.assertRefused(network, "'y' is another among 3 rows")

    def test_state_on_the_device_whether_or_not_it_shows_in_the_answer(self):
        for shows in (False, True):

            def nodes(rows, x, y, scratch, count, one, shows=shows):
                return [combine(count, count, one, 1), combine(y, x, count if shows else one, rows, b_step=0)]

            self.assertRefused(
                Network(nodes, count=[0] * 4, one=[1] * 4), "keeps state in a tensor of 16 bytes"
            )

    def test_state_on_the_host(self):
        calls = itertools.count()
        for step, words in [(1, "another 'y' than its own graph"), (1e-5, "'y' changes from call to call")]:
            network = Network(
                lambda rows, x, y, scratch, step=step: [combine(y, x, x, rows, 1 + step * next(calls))]
            )
            self.assertRefused(network, words)

    def test_other_launches_in_a_later_call(self):
        calls = itertools.count(1)
        network = Network(lambda rows, x, y, scratch: [combine(y, x, x, rows)] * next(calls))
        self.assertRefused(network, "other kernels from one call to the next")

    def test_memory_that_is_no_tensors(self):
        network = Network(None)
        foreign = network.place(bytes(8 * ROW_BYTES)).address
        network.nodes = lambda rows, x, y, scratch: [Transfer(y, foreign, rows * ROW_BYTES)]
        self.assertRefused(network, "copies 16 bytes from memory that Gantry cannot replay")
        network.nodes = lambda rows, x, y, scratch: [combine(y, x, foreign, rows)]
        self.assertRefused(network, "size 1 fails when it is replayed without PyTorch: illegal address")

    def test_a_read_of_scratch_memory_that_nothing_has_written(self):
        network = Network(lambda rows, x, y, scratch: [combine(y, x, scratch, rows)])
        self.assertRefused(network, "size 1 gives another 'y' when it is replayed")

    def test_a_write_to_weights_that_leaves_them_as_they_were(self):
        def nodes(rows, x, y, scratch, zeros):
            return [combine(zeros, zeros, zeros, 1), combine(y, x, zeros, rows, b_step=0)]

        self.assertRefused(Network(nodes, zeros=[0] * 4), "write to a tensor that outlives the call")

    def test_a_variable_that_a_pass_changes(self):
        network = Network(add_bias, bias=BIAS)
        calls = itertools.count()
        network.read_variables = lambda code: {"total": bytes([next(calls)])}
        self.assertRefused(network, "changes the variable 'total'")


class Candidates(ClientTest):
    """The proof chooses between a kernel and its twin by a clock that only launches advance."""

    TWIN = Code(SOURCE.data + b"\n// This is the twin.")

    def export(self, twin_ticks=lambda rows: 1, after_twin=lambda memory: None):
        """Gives the sizes that got the twin. Any other launch takes 2 ticks."""
        device, ticks = Device(), []

        def launch(launch, params):
            Device.launch(device, launch, params)
            ticks.append(twin_ticks(launch.grid[0]) if launch.code is self.TWIN else 2)
            if launch.code is self.TWIN:
                after_twin(device.view(*struct.unpack_from("<Q", params[1]), ROW_BYTES))

        def nodes(rows, x, y, scratch):
            return [combine(scratch, x, x, rows), combine(y, scratch, x, rows)]

        network = Network(nodes)
        network.twin, device.launch = self.TWIN, launch
        with mock.patch.object(proof, "time", mock.Mock(perf_counter=lambda: sum(ticks))):
            model, _, self.file = export(network, device=device)
        early, plain = [(self.TWIN, False), (self.TWIN, True)], [(SOURCE, False)] * 2
        found = {size: [(i.launch.code, i.launch.pdl) for i in items] for size, items in model.sizes.items()}
        for launches in found.values():
            self.assertIn(launches, (early, plain))
        return {size for size, launches in found.items() if launches == early}

    def test_the_sizes_that_it_makes_clearly_slower_do_not_get_the_twin(self):
        self.assertEqual(self.export(), {1, 3, 8})
        self.assertEqual(self.export(twin_ticks={1: 3, 3: 1, 8: 2.02}.get), {3, 8})
        model = publish(self, self.file)
        for size in model.sizes:
            np.testing.assert_array_equal(model(X, size=size), 3 * X)

    def test_a_faster_twin_is_left_out_if_one_bit_differs(self):
        def flip_a_bit(memory):
            memory[0] ^= 1

        self.assertEqual(self.export(after_twin=flip_a_bit), set())

    def test_a_faster_twin_is_left_out_if_it_is_wrong_only_now_and_then(self):
        launches = itertools.count(1)

        def lose_a_race(memory):
            if next(launches) % 30 == 0:
                memory[:] = 0

        self.assertEqual(self.export(after_twin=lose_a_race), set())

    def test_a_twin_that_the_device_refuses_does_not_fail_the_export(self):
        self.assertEqual(self.export(after_twin=mock.Mock(side_effect=DeviceError("refused"))), set())


class DirectOutputs(unittest.TestCase):
    """The simulated kernel takes the name of one of PyTorch's, and only a copy advances the clock."""

    KNOWN = "_ZN2at6native29vectorized_elementwise_kernelILi8E"

    def copies_left(self, launches, symbol=KNOWN):
        device, ticks = Device(), []
        device.copy = lambda *copy: (Device.copy(device, *copy), ticks.append(1))

        def nodes(rows, x, y, scratch):
            named = [dataclasses.replace(each, symbol=symbol) for each in launches(rows, x, scratch)]
            return [*named, Transfer(y, scratch, rows * ROW_BYTES)]

        with mock.patch.object(proof, "time", mock.Mock(perf_counter=lambda: sum(ticks))):
            model = export(Network(nodes), device=device)[0]
        return [sum(isinstance(item, CopyItem) for item in items) for items in model.sizes.values()]

    @staticmethod
    def double(rows, x, result):
        return [combine(result, x, x, rows)]

    def test_the_last_kernel_writes_the_output_itself(self):
        self.assertEqual(self.copies_left(self.double), [0, 0, 0])

    def test_the_copy_stays_after_a_kernel_whose_writes_may_depend_on_data(self):
        self.assertEqual(self.copies_left(self.double, "_ZN2at6native24index_elementwise_kernelI"), [1, 1, 1])

    def test_the_copy_stays_after_a_kernel_that_works_in_place(self):
        def in_place(rows, x, result):
            return [combine(result, x, x, rows), combine(result, result, x, rows)]

        self.assertEqual(self.copies_left(in_place), [1, 1, 1])

    def test_the_copy_stays_after_a_kernel_that_works_in_place_whatever_the_proof_would_say(self):
        result, output = Place(SCRATCH), Place(FIRST_PORT + 1)
        launch = dataclasses.replace(combine(0, 0, 0, 1), symbol=self.KNOWN)
        items = [
            LaunchItem(launch, [Relocation(1, 0, result), Relocation(1, 8, result)]),
            CopyItem(result, output, 16),
        ]
        self.assertEqual(write_directly(items, [output.buffer]), items)

    def test_the_copy_of_a_view_stays(self):
        with mock.patch.object(Capture, "whole_outputs", ()):
            self.assertEqual(self.copies_left(self.double), [1, 1, 1])


class BatchNorms(ClientTest):
    """The simulated kernel takes the names of PyTorch's, and each launch advances the clock."""

    ELEMENTWISE = "_ZN2at6native29vectorized_elementwise_kernelILi8E"
    NORM = "_ZN2at6native47batch_norm_transform_input_channels_last_kernelI"
    # As a kernel's first parameter this counts 4 elements, and as a factor it is too small to matter.
    COUNT = np.int32(4).view(np.float32)

    def export(self, after=lambda rows, y, mean: [], source=lambda x, bias: bias):
        """Gives each size's number of launches, and checks the answers of the file."""
        device, ticks = Device(), []
        device.launch = lambda *launch: (Device.launch(device, *launch), ticks.append(1))

        def nodes(rows, x, y, scratch, bias):
            prepare = combine(scratch, source(x, bias), bias, 1, self.COUNT)
            norm = combine(y, x, scratch, rows, b_step=0)
            named = zip((prepare, norm), (self.ELEMENTWISE, self.NORM), strict=True)
            return [
                *(dataclasses.replace(each, symbol=name) for each, name in named),
                *after(rows, y, scratch),
            ]

        with mock.patch.object(proof, "time", mock.Mock(perf_counter=lambda: sum(ticks))):
            model, self.weights, _ = export(Network(nodes, bias=BIAS), device=device)
        for items in model.sizes.values():
            items[:] = [
                LaunchItem(dataclasses.replace(i.launch, symbol="combine"), i.relocations) for i in items
            ]
        write_model(model, io.BytesIO(self.weights), file := io.BytesIO())
        self.served = publish(self, file.getvalue())
        return [len(items) for items in model.sizes.values()]

    def test_what_comes_from_weights_alone_is_computed_once_for_all_sizes(self):
        self.assertEqual(self.export(), [1, 1, 1])
        self.assertEqual(self.weights.count(np.float32(BIAS).tobytes()), 2)
        np.testing.assert_array_equal(self.served(X), X + np.float32(BIAS))

    def test_a_kernel_that_reads_an_input_stays(self):
        self.assertEqual(self.export(source=lambda x, bias: x), [2, 2, 2])

    def test_a_kernel_whose_result_is_read_again_stays(self):
        self.assertEqual(self.export(lambda rows, y, mean: [combine(y, y, mean, rows, b_step=0)]), [3, 3, 3])
        np.testing.assert_array_equal(self.served(X), X + 2 * np.float32(BIAS))


class Parts(unittest.TestCase):
    def test_what_the_pass_before_has_left_does_not_count_as_variation(self):
        def nodes(rows, x, y, scratch):
            return [Transfer(y, scratch, rows * ROW_BYTES), Transfer(scratch, x, rows * ROW_BYTES)]

        self.assertEqual(checks.make_case(Network(nodes).capture(len(X)), [X]).slack, [0])

    def test_a_write_is_seen_although_two_inputs_write_the_same(self):
        def nodes(rows, x, y, scratch, room):
            return [combine(room, x, x, rows), combine(y, room, x, rows)]

        made = itertools.count()
        with mock.patch.object(recorder, "invent", lambda *_: [X[next(made) // 5][None]]):
            export(Network(nodes, room=[0] * 4), [1])

    def test_a_program_that_outlives_a_child_does_not_hold_the_export_up(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "starter.py").write_text("""import subprocess
from gantry.export._recording import children
children.serve(lambda folder, gpu: print(subprocess.Popen(["sleep", "60"]).pid))""")
        with (
            mock.patch("sys.path", [str(folder), *sys.path]),
            contextlib.redirect_stdout(io.StringIO()) as shown,
        ):
            children.run_child("starter", folder, 0)
        sleeper = int(shown.getvalue())
        self.assertIn("sleep", Path(f"/proc/{sleeper}/cmdline").read_text())
        os.kill(sleeper, signal.SIGTERM)

    def test_a_graph_whose_answers_vary_is_held_to_that_variation(self):
        class Noisy(Device):
            random, noise = np.random.default_rng(1), 1e-4

            def launch(self, launch, params):
                factor = struct.pack("<f", 2 + self.noise * self.random.random())
                super().launch(launch, [factor, params[1]])

        network = Network(add_bias, bias=BIAS)
        network.device.__class__ = Noisy
        weights = io.BytesIO()
        recording = record(network, [1, 8], weights, lambda line: None)
        device = Noisy()
        prove(recording, io.BytesIO(weights.getvalue()), device)
        device.noise = 1e-2
        with self.assertRaisesRegex(ExportError, "gives another 'y'"):
            prove(recording, io.BytesIO(weights.getvalue()), device)

    def test_a_fork_runs_in_a_line_and_pdl_survives_only_between_neighbours(self):
        a, b, c, d, e = (combine(0, 0, 0, rows) for rows in range(1, 6))
        edges = [
            Edge(5, 0, True),
            Edge(5, 1, True),
            Edge(0, 2),
            Edge(1, 2),
            Edge(2, 3),
            Edge(3, 4, True),
            Edge(0, 4),
        ]
        line = Graph([b, c, None, d, e, a], edges).in_line()
        self.assertEqual(line, [a, dataclasses.replace(b, pdl=True), c, d, e])

    def test_invented_rows_differ_and_keep_to_what_the_example_shows(self):
        examples = {
            Port("zeros", "f16", (8,)): np.zeros(8, np.float16),
            Port("positive", "f32", (8,)): np.full(8, 3e38, np.float32),
            Port("ones", "bf16", (8,)): np.full(8, 0x3F80, np.uint16),
            Port("ranged", "u8", (8,), (250, 255)): np.full(8, 255, np.uint8),
            Port("indexes", "i64", (8,)): np.array([0, 2, 900, -1, 5, 70, 71, 72]),
        }
        ports, example = list(examples), [each[None] for each in examples.values()]
        rows = invent(ports, example, 16, np.random.default_rng(0))
        for port, made, given in zip(ports, rows, example, strict=True):
            self.assertEqual((made.shape, made.dtype), ((16, 8), given.dtype))
            self.assertGreater(len(np.unique(made, axis=0)), 12, port.name)
        self.assertTrue(((rows[1] > 0) & (rows[1] <= 3e38)).all() and (rows[3] >= 250).all())
        self.assertTrue(np.isin(rows[4], example[4]).all() and (rows[4] <= example[4]).all())
        self.assertTrue(((rows[4] < 0) == (example[4] < 0)).all())

    def test_only_equal_bytes_have_no_difference(self):
        def between(a, b):
            return difference(Port("y", "f32", ()), np.float32([a, 1]), np.float32([b, 1]))

        self.assertEqual([between(math.nan, math.nan), between(1, 3), between(1, math.nan)], [0, 2, math.inf])
        self.assertGreater(between(0.0, -0.0), 0)

    def test_the_sample_allows_for_each_sizes_rounding_and_leaves_out_an_unsteady_integer(self):
        ports = [Port("value", "f32", (2,)), Port("move", "i64", ()), Port("count", "i64", ())]
        one = [np.float32([[1, -math.inf]]), np.array([3]), np.array([7])]
        two = [np.float32([[1, -math.inf], [1.0625, -math.inf]]), np.array([3, 4]), np.array([7, 7])]
        sample, tolerance = checks.choose_sample(ports, {1: one, 2: two})
        self.assertEqual((sample, tolerance), ([one[0].tobytes(), b"", one[2].tobytes()], 0.125))
