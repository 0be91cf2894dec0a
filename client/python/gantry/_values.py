"""The errors and plain values that the client gives."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal


class Code(enum.IntEnum):
    """The numbers are gRPC's."""

    OK = 0
    CANCELLED = 1
    UNKNOWN = 2
    INVALID_ARGUMENT = 3
    DEADLINE_EXCEEDED = 4
    NOT_FOUND = 5
    ALREADY_EXISTS = 6
    PERMISSION_DENIED = 7
    RESOURCE_EXHAUSTED = 8
    FAILED_PRECONDITION = 9
    ABORTED = 10
    OUT_OF_RANGE = 11
    UNIMPLEMENTED = 12
    INTERNAL = 13
    UNAVAILABLE = 14
    DATA_LOSS = 15
    UNAUTHENTICATED = 16


class Error(Exception):
    """What the library or the daemon refused, or what went wrong with a batch.

    The error of a checked batch has what its kernels `printed`, and its `warnings`. A traceback shows both.
    """

    __module__ = "gantry"

    def __init__(self, code: int, message: str, printed: str = "", warnings: Sequence[str] = ()) -> None:
        super().__init__(code, message)
        self.code = Code(code)
        self.message = message
        self.printed = printed
        self.warnings = list(warnings)
        for warning in warnings:
            self.add_note(f"Warning: {warning}")
        if printed:
            self.add_note(f"The batch printed:\n{printed.rstrip()}")

    def __str__(self) -> str:
        return f"{self.code.name}: {self.message}"


def invalid(message: str) -> Error:
    return Error(Code.INVALID_ARGUMENT, message)


@dataclass(frozen=True)
class Device:
    kind: str  # "cuda" or "host".
    name: str
    target: str  # What kernels are compiled for: "sm_90", or "host".
    pdl: bool
    index: int = 0  # As `gantry status` numbers them.
    max_shared_bytes: int = 0  # For one block, static and dynamic. 0 if the daemon is too old to say.


@dataclass(frozen=True)
class LaunchReport:
    resolved: Literal["site", "cache", "disk", "compiled", "fallback"]
    hints: dict[str, int]  # Of the variant that ran.
    pdl: bool


@dataclass(frozen=True)
class ItemProfile:
    """The time of one item of a profiled batch, and how it used the device."""

    index: int  # Its place in the batch.
    name: str  # The kernel's name, or "copy", "fill" or "matmul".
    start: float  # In seconds from the start of the first item.
    time: float  # In seconds.
    share: float  # Of the time of all the items, from 0 to 1.
    # The rest are 0 unless the item is a launch. The host device has no registers and no occupancy.
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    shared_bytes: int  # Static and dynamic together.
    registers: int  # For each thread.
    occupancy: float  # The share of a multiprocessor's warps that blocks like these can fill.


@dataclass(frozen=True)
class Report:
    launches: list[LaunchReport]
    replayed: bool  # Whether the batch ran as a graph.
    # The items of a batch that was submitted with profile=True, and the same as a table for people to read.
    profile: list[ItemProfile] = field(default_factory=list)
    profile_table: str = field(default="", repr=False)
    # What a checked batch's kernels printed, and remarks such as that a grid is empty.
    printed: str = ""
    warnings: list[str] = field(default_factory=list)
