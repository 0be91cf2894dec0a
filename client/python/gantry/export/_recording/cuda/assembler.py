"""Turns PTX into a cubin for the current GPU, with the driver's own assembler."""

import ctypes

from cuda.bindings import driver as cu

from .driver import call


def assemble(ptx: str) -> bytes:
    text = ptx.encode() + b"\0"
    link = call(cu.cuLinkCreate, 0, [], [])
    try:
        call(cu.cuLinkAddData, link, cu.CUjitInputType.CU_JIT_INPUT_PTX, text, len(text), b"ptx", 0, [], [])
        address, size = call(cu.cuLinkComplete, link)
        return ctypes.string_at(int(address), size)
    finally:
        cu.cuLinkDestroy(link)
