"""Runs the examples of docs/other-compilers.md.

A block that starts with a comment is the file of that name. A comment on a command is part of what it prints.
"""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import cuda.tile as ct
from cuda.tile.compilation import (
    ArrayConstraint,
    CallingConvention,
    KernelSignature,
    ScalarConstraint,
    export_kernel,
)
from support import GantryTest

PAGE = (Path(__file__).parents[2] / "docs" / "other-compilers.md").read_text()
BLOCKS = re.findall(r"```(\w+)\n(.*?)```", PAGE, re.DOTALL)


@ct.kernel
def as_cutile_rs_passes_it(y, partition, partition_stride, a):
    first = ct.bid(0) * partition // 128 * partition_stride
    ct.store(y, (first,), ct.load(y, (first,), (128,)) * a)


class Page(GantryTest):
    def setUp(self):
        super().setUp()
        self.need_toolkit()
        for _, text in BLOCKS:
            if name := re.match(r"(?:#|//) (\S+)\n", text):
                Path(name[1]).write_text(text)
        self.on_h100 = self.start_daemon()["target"] == "sm_90"

    def run_job(self, path, printed):
        """Without the GPU that the examples are built for, it stops at the code that would be loaded."""
        if self.on_h100:
            self.assertIn(printed, self.gantry("run", path))
        else:
            self.assertIn("compiled", self.gantry("warm", path, "--target", "sm_90"))

    def test_the_commands_print_what_the_page_says(self):
        commands = [line for language, text in BLOCKS if language == "sh" for line in text.splitlines()]
        self.assertEqual(len(commands), 6)
        for line in commands:
            program, *arguments = shlex.split(line, comments=True)
            printed = line.partition("# ")[2]
            if arguments[0] == "run":
                self.run_job(arguments[1], printed)
                continue
            command = [sys.executable if program == "python" else program, *arguments]
            self.assertIn(printed, subprocess.check_output(command, text=True))

        self.assertEqual(self.manifest("fill.bundle")["variants"][0]["when"], ["x != null"])
        steps = [{"launch": "fill", "args": {"x": "x", "value": 7}}, {"read": "x", "first": 30}]
        job = {"kernels": {"fill": {"source": "fill.bundle"}}, "buffers": {"x": {"type": "i32", "count": 33}}}
        Path("job.json").write_text(json.dumps(job | {"steps": steps}))
        self.assertIn("[7, 7, 0]", self.gantry("run", "job.json"))

    def test_the_recipe_for_cutile_rs_fits_tile_ir_with_its_arguments(self):
        array = ArrayConstraint(
            ct.float32,
            1,
            index_dtype=ct.int32,
            stride_lower_bound_incl=0,
            alias_groups=(),
            may_alias_internally=False,
        )
        scalars = map(ScalarConstraint, (ct.int32, ct.int32, ct.float32))
        signature = KernelSignature([array, *scalars], CallingConvention.cutile_python_v1())
        export_kernel(
            as_cutile_rs_passes_it,
            [signature],
            "scale.tilebc",
            output_format="tileir_bytecode",
            debug_info="none",
        )
        self.gantry("pack", "rust.json", "-o", "rust.bundle")
        launch = {"launch": "k", "grid": [2], "args": {"y": {"buffer": "y", "shape": [130]}, "a": 3}}
        job = {
            "kernels": {"k": {"source": "rust.bundle"}},
            "buffers": {"y": {"type": "f32", "count": 131, "fill": 1}},
        }
        Path("job.json").write_text(json.dumps(job | {"steps": [launch, {"read": "y", "first": 127}]}))
        self.run_job("job.json", "[3, 3, 3, 1]")
