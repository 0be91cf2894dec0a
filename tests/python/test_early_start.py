"""How export_torch finds a Triton kernel's PTX, gives it a wait, and marks launches to start early."""

import re
import subprocess
import sys
import unittest
from pathlib import Path
from unittest import mock

import triton_kernels
from gantry.export import Call, export_triton
from gantry.export._recording.early_start import start_early, with_wait
from gantry.export._recording.graph import Code, Launch
from gantry.export._recording.model import FillItem, LaunchItem, Place, Relocation
from gantry.export._recording.triton_cache import find_ptx
from support import GantryTest, code_in
from triton.backends.nvidia.compiler import get_ptxas
from triton_support import ROW

WAIT = ["griddepcontrol.wait;", "griddepcontrol.launch_dependents;"]
MODULE = """.version 8.0
.target sm_90
.address_size 64
.global .u32 table[2] = {1, 2};
.func helper()
{
ret;
}
.visible .entry first(.param .u64 x)
.maxntid 128, 1, 1
{
{
call helper;
}
ret;
}
.entry second() { ret; }
"""


class Rewriting(GantryTest):
    def assertAssembles(self, ptx):
        Path("k.ptx").write_text(ptx)
        command = [get_ptxas(90).path, "--gpu-name=sm_90a", "k.ptx", "-o", "k.cubin"]
        done = subprocess.run(command, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)

    def cubin_of(self, kernel, call):
        """Compiles the kernel, which leaves it in Triton's cache."""
        export_triton(kernel, "k.bundle", call, generic=False)
        return code_in("k.bundle", self.manifest("k.bundle")["variants"][0])

    def layer_norm(self, width):
        return self.cubin_of(triton_kernels.layer_norm, Call(ROW, ROW, ROW, ROW, 48, 1e-5, width))

    def test_each_kernel_waits_first_and_nothing_else_changes(self):
        waiting = with_wait(MODULE)
        wanted = MODULE.split()
        for before in "128,", "second()":
            body = wanted.index("{", wanted.index(before)) + 1
            wanted[body:body] = WAIT
        self.assertEqual(waiting.split(), wanted)
        self.assertAssembles(waiting)

    def test_loads_become_coherent_and_keep_their_other_qualifiers(self):
        for given, wanted in (
            ("ld.global.nc.f32 %f, [%p];", "ld.global.f32 %f, [%p];"),
            ("@%q ld.global.cg.nc.v2.b32 {%a, %b}, [%p];", "@%q ld.global.cg.v2.b32 {%a, %b}, [%p];"),
            ("ld.global.nc.L1::evict_last.b32 %a, [%p];", "ld.global.L1::evict_last.b32 %a, [%p];"),
            ("ld.global.L1::evict_last.nc.b32 %a, [%p];", "ld.global.L1::evict_last.b32 %a, [%p];"),
            ('ld.global.b32 %a, [%p]; .file 1 "a.nc"', 'ld.global.b32 %a, [%p]; .file 1 "a.nc"'),
        ):
            self.assertEqual(with_wait(given), wanted)

    def test_a_triton_kernel_is_found_by_its_cubin_and_assembles_with_the_wait(self):
        narrow, wide = (
            find_ptx(cubin, "layer_norm") for cubin in [self.layer_norm(64), self.layer_norm(512)]
        )
        self.assertNotEqual(narrow, wide)
        for ptx in narrow, wide:
            waiting = with_wait(ptx)
            self.assertEqual(re.findall(r"^\{\s+(\S+)\s+(\S+)", waiting, re.MULTILINE)[0], tuple(WAIT))
            self.assertEqual(waiting.count(WAIT[0]), 1)
            self.assertAssembles(waiting)

    def test_a_kernel_that_uses_pdl_already_is_left_alone(self):
        cubin = self.cubin_of(triton_kernels.add_after_wait, Call(ROW, 2))
        self.assertIsNone(with_wait(find_ptx(cubin, "add_after_wait")))

    def test_other_code_has_no_ptx(self):
        cubin = self.layer_norm(64)
        self.assertIsNone(find_ptx(cubin + b"\0", "layer_norm"))
        self.assertIsNone(find_ptx(cubin, "another"))
        with mock.patch.dict(sys.modules):
            del sys.modules["triton"]
            self.assertIsNone(find_ptx(cubin, "layer_norm"))


class Marking(unittest.TestCase):
    known, twin, library = Code(b"known"), Code(b"twin"), Code(b"library")
    fill = FillItem(Place(1), 4, 0, 1)

    def item(self, code, **attributes):
        return LaunchItem(
            Launch(code, "k", (bytes(8),), (2, 1, 1), **attributes), [Relocation(0, 0, Place(1))]
        )

    def early(self, *items):
        return start_early(list(items), lambda code, symbol: self.twin if code is self.known else None)

    def test_a_twin_starts_early_only_after_another_launch(self):
        known, library = self.item(self.known), self.item(self.library)
        waiting, early = self.item(self.twin), self.item(self.twin, pdl=True)
        self.assertEqual(
            self.early(known, known, self.fill, known, library, known),
            [waiting, early, self.fill, waiting, library, early],
        )

    def test_a_cooperative_launch_does_not_start_early(self):
        found = self.early(self.item(self.library), self.item(self.known, cooperative=True))
        self.assertEqual(found[1], self.item(self.twin, cooperative=True))

    def test_launches_with_no_twin_stay_as_they_are(self):
        items = [self.item(self.library), self.item(self.library, pdl=True), self.item(self.library)]
        self.assertEqual(self.early(*items), items)
