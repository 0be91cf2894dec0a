"""A scratch folder for each test, and the built programs, which are in PATH."""

import contextlib
import json
import math
import os
import shutil
import struct
import subprocess
import sysconfig
import tempfile
import time
import unittest
from pathlib import Path
from unittest import mock

# Where pip puts tileiras. It comes last, so that a toolkit's programs win.
os.environ["PATH"] += f":{sysconfig.get_path('purelib')}/nvidia/cu13/bin"

# The values on both sides of each place where Triton's launcher changes an integer's type or specialization.
SIGNED_BOUNDARIES = [
    *(-(2**63), -(2**31) - 1, -(2**31), -1, 0, 1, 2, 16),
    *(2**30, 2**30 + 1, 2**31 - 1, 2**31, 2**32 + 1, 2**63 - 1),
]
UNSIGNED_BOUNDARIES = [1, 3, 2**31 - 1, 2**31, 2**63 - 1, 2**63, 2**64 - 1]
FLOAT_CONSTANTS = [1.0, 1.00000001, 0.1, 1e100, 5e-324, 0.0, -0.0, math.inf, -math.inf, math.nan]


def code_in(path, variant):
    bundle = Path(path).read_bytes()
    start = 56 + struct.unpack_from("<I", bundle, 12)[0] + variant.get("offset", 0)
    return bundle[start : start + variant["size"]]


def job_for(kernel, *launches):
    buffers = {"x": {"type": "f32", "count": 1024}}
    return {
        "kernels": {"k": kernel},
        "buffers": buffers,
        "steps": [{"launch": "k", "args": a} for a in launches],
    }


class GantryTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.enterContext(contextlib.chdir(self.folder))
        places = ("GANTRY_RUNTIME_DIR", "TRITON_CACHE_DIR", "XDG_CACHE_HOME")
        self.enterContext(mock.patch.dict(os.environ, {name: str(self.folder / name) for name in places}))

    def gantry(self, *arguments, status=0):
        done = subprocess.run(["gantry", *map(str, arguments)], capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stdout[-2000:] + done.stderr)
        return done.stdout + done.stderr

    def manifest(self, path):
        """Also checks each variant's arguments against its cubin."""
        return json.loads(self.gantry("pack", "--show", path))

    def start_daemon(self, *flags):
        """Gives its device."""
        command = ["gantryd", "--ignore-environment", "--no-standby", "--metrics-listen", "127.0.0.1:0"]
        daemon = self.daemon = self.enterContext(subprocess.Popen([*command, *flags]))
        self.addCleanup(daemon.terminate)
        while daemon.poll() is None:
            status = subprocess.run(["gantry", "status", "--json"], capture_output=True)
            if status.returncode == 0:
                return json.loads(status.stdout)["device"]
            time.sleep(0.02)
        self.fail("gantryd has exited")

    def run_each(self, path, launches, status=0):
        """Launches the bundle with each dict of arguments and an `out` of 8 zeros. Gives each one's `out`."""
        job = {"kernels": {"k": {"source": path}}, "buffers": {}, "steps": []}
        for index, args in enumerate(launches):
            job["buffers"][f"out{index}"] = {"type": "i64", "count": 8, "fill": 0}
            out = {"buffer": f"out{index}"} | args.get("out", {})
            spelled = {name: str(v) for name, v in args.items() if type(v) is float and not math.isfinite(v)}
            job["steps"] += [{"launch": "k", "args": args | spelled | {"out": out}}, {"read": f"out{index}"}]
        Path("each.json").write_text(json.dumps(job))
        printed = self.gantry("run", "each.json", status=status)
        return printed if status else [json.loads(line)["values"] for line in printed.splitlines()[1::2]]

    def warm(self, job, status=0):
        """Compiles what the job would on an H100, and gives a line for each variant."""
        Path("warm.json").write_text(json.dumps(job))
        return self.gantry("warm", "warm.json", "--target", "sm_90", "--cache-dir", "cache", status=status)

    def need_toolkit(self):
        """A daemon compiles for a GPU only if it was built with a toolkit, and finds one."""
        Path("nothing.json").write_text('{"steps": []}')
        command = ["gantry", "warm", "nothing.json", "--target", "sm_90", "--cache-dir", "cache"]
        if subprocess.run(command, capture_output=True).returncode != 0 or not shutil.which("tileiras"):
            self.skipTest("no CUDA toolkit")
