"""Writes version 1 of the bundle format, which docs/other-compilers.md describes."""

import dataclasses
import hashlib
import json
import math
import os
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field

from ._call import ExportError
from ._files import replacing

_HEADER = struct.Struct("<8sIIQ32s")
_MAX_VARIANTS = 1024


def constant_text(value: float) -> str:
    """The text that the daemon reads back as the same number."""
    if isinstance(value, float) and math.isnan(value):
        return "nan" if math.copysign(1, value) > 0 else "-nan"
    return str(int(value) if isinstance(value, bool) else value)


@dataclass
class Variant:
    code: bytes = b""
    entry: str = ""
    hints: dict[str, int] = field(default_factory=dict)
    constants: dict[str, str] = field(default_factory=dict)
    disjoint: list[str] = field(default_factory=list)
    when: list[str] = field(default_factory=list)
    args: list[str] = field(default_factory=list)
    block: list[int] = field(default_factory=list)
    cluster: list[int] = field(default_factory=list)
    grid_counts_clusters: bool = False
    shared_bytes: int = 0
    cooperative: bool = False
    waits: bool = False
    scratch: dict[str, int] = field(default_factory=dict)

    def fix(self, name: str, value: float) -> None:
        self.constants[name] = constant_text(value)


def write_bundle(
    path: str | os.PathLike[str], name: str, params: Sequence[str], variants: Sequence[Variant]
) -> None:
    if len(variants) > _MAX_VARIANTS:
        raise ExportError(
            f"the calls and targets need {len(variants)} variants, and a bundle holds {_MAX_VARIANTS}; "
            "export several bundles"
        )
    code = bytearray()
    offsets: dict[bytes, int] = {}
    listed = []
    for variant in variants:
        if variant.code not in offsets:
            offsets[variant.code] = len(code)
            code += variant.code
        facts = {key: value for key, value in dataclasses.asdict(variant).items() if value and key != "code"}
        listed.append(facts | {"offset": offsets[variant.code], "size": len(variant.code)})
    manifest = json.dumps({"name": name, "params": list(params), "variants": listed}, sort_keys=True).encode()
    body = manifest + code
    header = _HEADER.pack(b"\x89GANTRY\n", 1, len(manifest), len(code), hashlib.sha256(body).digest())
    with replacing(path) as file:
        file.write(header + body)
