#!/usr/bin/env python3
"""Runs clang-tidy on the C++ that build/ compiles, or on the files and folders named.

A clean result is remembered in the user's cache folder, under a hash of the tool's version, its
configuration, the compile command, and the contents of the file and of all it includes. The checkout's
path is left out of the hash, so all checkouts share the cache.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gantry" / "clang-tidy"
TIDY = ["clang-tidy-19", "-p", str(BUILD), "--quiet"]


@dataclass
class Source:
    path: Path
    commands: list[str] = field(default_factory=list)
    objects: list[str] = field(default_factory=list)


def output_of(*command: str) -> str:
    return subprocess.run(command, cwd=BUILD, check=True, stdout=subprocess.PIPE, text=True).stdout


def members_of(path: Path) -> list[Path]:
    """The project's own files in a translation unit, which may be a unity build's list of includes."""
    names = re.findall(r'#include "(.+)"', path.read_text()) if path.parent.name == "Unity" else [str(path)]
    return [member for member in map(Path, names) if not member.is_relative_to(BUILD)]


def find_sources(chosen: list[Path]) -> list[Source]:
    sources: dict[Path, Source] = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        path = Path(entry["file"]).resolve()
        if any(member.is_relative_to(wanted) for member in members_of(path) for wanted in chosen):
            source = sources.setdefault(path, Source(path))
            words = shlex.split(entry["command"])
            source.commands += words
            source.objects.append(words[words.index("-o") + 1])
    return list(sources.values())


def inputs_of(source: Source) -> set[Path]:
    listing = output_of("ninja", "-t", "deps", *source.objects).splitlines()
    included = {Path(os.path.normpath(BUILD / line.strip())) for line in listing if line.startswith(" ")}
    if source.path not in included:
        raise RuntimeError(f"ninja does not know what {source.path} includes")
    folders = {folder for path in included if path.is_relative_to(ROOT) for folder in path.parents}
    settings = {folder / ".clang-tidy" for folder in folders if folder.is_relative_to(ROOT)}
    return included | set(filter(Path.exists, settings))


@functools.cache
def tool_version() -> str:
    return next(line for line in output_of(TIDY[0], "--version").splitlines() if "version" in line)


def digest_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes().replace(bytes(ROOT), b"ROOT")).hexdigest()


def key_of(source: Source) -> str:
    files = [f"{path} {digest_of(path)}" for path in inputs_of(source)]
    command = shlex.join([tool_version(), *TIDY, *source.commands]).replace(str(ROOT), "ROOT")
    lines = sorted(line.replace(str(ROOT), "ROOT") for line in files)
    return hashlib.sha256("\n".join([command, *lines]).encode()).hexdigest()


def check(source: Source) -> str:
    key = key_of(source)
    if (CACHE / key).exists():
        return "cached"
    start = time.monotonic()
    run = subprocess.run([*TIDY, source.path], capture_output=True, text=True, errors="replace")
    print(f"{time.monotonic() - start:5.1f} s {source.path.relative_to(ROOT)}", flush=True)
    if run.returncode:
        print(run.stdout + run.stderr, flush=True)
        return "failed"
    if key == key_of(source):  # Nothing was edited meanwhile.
        (CACHE / key).touch()
    return "clean"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=[ROOT])
    parser.add_argument("-j", "--jobs", type=int, default=2)
    options = parser.parse_args()
    if not (BUILD / "build.ninja").exists():
        parser.error("configure build/ with Ninja first, as tests/run.sh does")
    output_of("ninja", "build.ninja")
    sources = find_sources([path.resolve() for path in options.paths])
    if not sources:
        parser.error("the build compiles none of those files")

    # What ninja knows of the includes is current only once the objects are.
    objects = [name for source in sources for name in source.objects]
    if subprocess.run(["ninja", f"-j{options.jobs}", *objects], cwd=BUILD).returncode:
        return 1
    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        results = list(pool.map(check, sources))
    print("clang-tidy:", ", ".join(f"{results.count(kind)} {kind}" for kind in ("cached", "clean", "failed")))
    return int("failed" in results)


if __name__ == "__main__":
    sys.exit(main())
