"""Finds the integer arguments of a Triton kernel for which the value 1 needs a variant of its own.

Triton's launcher hands the kernel an integer argument of 1 as a Python constant, not as an i32. Most kernels
compute the same with either, but not all: for n = 1, `(n - 2) // 2` is -1 in Python and 0 in an i32, and an
int8 plus `n` stays 8 bits wide only for the constant. So this module has Triton's front end translate the
kernel both ways, and compares the results.
"""

import itertools
import re
from collections.abc import Collection
from typing import Any

from . import releases
from .layout import Layout, Specialization

_VALUE = re.compile(r"%[\w.$-]+")


class _FrontEnd:
    """Translates one variant's source to Triton's IR, which takes a small part of a compile's time."""

    def __init__(self, layout: Layout, variant: Specialization, gpu: Any, options: dict[str, Any]) -> None:
        from triton._C.libtriton import ir
        from triton.compiler import make_backend

        self._layout, self._variant, self._gpu = layout, variant, gpu
        self._backend = make_backend(gpu)
        self._options = self._backend.parse_options(options)
        self._context = ir.context()
        ir.load_dialects(self._context)
        self._backend.load_dialects(self._context)

    def groups(self, names: Collection[str]) -> list[frozenset[str]]:
        """Each name alone, then each set of them that the kernel computes a number from with nothing else.

        Python takes such a computation over only when every name of the set is a constant.
        """
        module, arguments = self._translate(constants=())
        self._simplify(module)
        inputs = {arguments[name].id(): frozenset([name]) for name in names}

        def note(op: Any) -> None:
            operands = [op.get_operand(i).id() for i in range(op.get_num_operands())]
            if op.get_name().startswith(("arith.", "math.", "scf.if")) and inputs.keys() >= set(operands):
                group = frozenset[str]().union(*(inputs[operand] for operand in operands))
                inputs.update({op.get_result(i).id(): group for i in range(op.get_num_results())})

        module.walk(note)
        return sorted(filter(None, set(inputs.values())), key=lambda group: (len(group), sorted(group)))

    def with_constants(self, names: Collection[str]) -> list[str]:
        """The kernel as the launcher compiles it when these arguments are 1."""
        return self._text(*self._translate(constants=names))

    def with_values(self, names: Collection[str]) -> list[str]:
        """What the variant itself does when it is passed 1 for these arguments."""
        from triton._C.libtriton import ir

        module, arguments = self._translate(constants=())
        blocks = []
        module.walk(lambda op: blocks.append(op.get_block()))
        first = next(iter(arguments.values())).id()
        entry = next(b for b in blocks if b and b.get_num_arguments() and b.arg(0).id() == first)
        builder = ir.builder(self._context)
        builder.set_insertion_point_to_start(entry)
        for name in names:
            arguments[name].replace_all_uses_with(builder.get_int32(1))
        return self._text(module, arguments)

    def _translate(self, constants: Collection[str]) -> tuple[Any, dict[str, Any]]:
        """Gives the module, and its kernel's arguments by name."""
        variant = self._variant.with_ones(constants)
        source = self._layout.source(variant)
        module = releases.translate(source, self._gpu, self._backend, self._options, self._context)
        kernel = module.get_function(module.get_entry_func_name())
        passed = [name for name, kind in variant.types.items() if kind != "constexpr"]
        return module, {name: kernel.args(i) for i, name in enumerate(passed)}

    def _simplify(self, module: Any) -> None:
        from triton._C.libtriton import ir, passes

        manager = ir.pass_manager(self._context)
        common = passes.common
        for add in common.add_inliner, common.add_canonicalizer, common.add_cse, common.add_symbol_dce:
            add(manager)
        releases.run_passes(manager, module)

    def _text(self, module: Any, arguments: Collection[str]) -> list[str]:
        """The module's lines, made independent of unused arguments, and of the names and order of values."""
        self._simplify(module)
        names: dict[str, str] = {}
        numbers = itertools.count()
        lines = []
        for line in module.str_nodebug().splitlines():
            if line.lstrip().startswith("tt.func public"):
                names.update(zip(_VALUE.findall(line), arguments, strict=True))
                continue
            results, _, operation = line.partition(" = ")
            if operation.startswith("arith.constant"):
                names[results.strip()] = f"({operation})"
                continue
            defined = _VALUE.findall(results) if results.lstrip().startswith("%") else []
            for value in _VALUE.findall(line):
                if value in defined or value not in names:
                    names[value] = f"%{next(numbers)}"
            lines.append(_VALUE.sub(lambda found: names[found[0]], line))
        return lines


def wrong_for_one(
    layout: Layout, variant: Specialization, names: Collection[str], gpu: Any, options: dict[str, Any]
) -> set[str]:
    """Those of the i32 arguments `names` that `variant` must not be passed 1 for."""
    from triton.errors import TritonError

    if not names:
        return set()
    front_end = _FrontEnd(layout, variant, gpu, options)
    wrong: set[str] = set()
    for group in front_end.groups(names):
        if group & wrong:
            continue
        try:
            launchers = front_end.with_constants(group)
        except (TritonError, RuntimeError):
            continue  # The launcher has no result here, as for `n.to(tl.int64)`, so none can differ from it.
        if launchers != front_end.with_values(group):
            wrong.add(min(group))  # Without this one, a launch cannot have 1 for the whole group.
    return wrong
