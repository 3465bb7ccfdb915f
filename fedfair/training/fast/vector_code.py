"""Loops over vectors of floats, written in Python and turned into this processor's instructions by LLVM.

Python runs such a function once, to record it. So a plain `for` is unrolled, and one over `code.range` stays a loop.
"""

import ctypes
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from llvmlite import ir

LANES = 16
_PROCESSORS = {"AVX2": ("x86-64-v3", 8), "AVX512": ("x86-64-v4", 32)}
PROCESSOR, REGISTERS = _PROCESSORS.get(torch.backends.cpu.get_cpu_capability(), ("", 0))
"""LLVM's name for this processor, where such loops were measured to beat torch; and how many vectors it can hold."""
_WHOLE, _CELL, _REAL, _BIT, _ADDRESS = ir.IntType(64), ir.IntType(32), ir.FloatType(), ir.IntType(1), ir.PointerType()


@dataclass(frozen=True)
class Place:
    """An index, or the address of a 4-byte number, that is known only when the code runs."""

    builder: Any
    value: Any

    def __add__(self, other: Place | int) -> Place:
        amount = other.value if isinstance(other, Place) else _WHOLE(other)
        if self.value.type == _ADDRESS:
            return Place(self.builder, self.builder.gep(self.value, [amount], source_etype=_REAL))
        return Place(self.builder, self.builder.add(self.value, amount))

    def __mul__(self, other: int) -> Place:
        return Place(self.builder, self.builder.mul(self.value, _WHOLE(other)))


class Code:
    """Records one function. Vectors are LLVM's own values."""

    def __init__(self, function: Any) -> None:
        self._builder = ir.IRBuilder(function.append_basic_block())

    def range(self, count: Place | int) -> Iterator[Place]:
        """A loop from 0, which runs at least once."""
        builder, before = self._builder, self._builder.block
        builder.branch(body := builder.append_basic_block())
        builder.position_at_end(body)
        (index := builder.phi(_WHOLE)).add_incoming(_WHOLE(0), before)
        yield Place(builder, index)
        index.add_incoming(following := builder.add(index, _WHOLE(1)), builder.block)
        goes_on = builder.icmp_signed("<", following, count.value if isinstance(count, Place) else _WHOLE(count))
        builder.cbranch(goes_on, body, after := builder.append_basic_block())
        builder.position_at_end(after)

    def pieces(self, total: int, most: int) -> Iterator[tuple[Place, int]]:
        """The start and size of each: a loop over the whole pieces, and then the rest."""
        whole, rest = divmod(total, most)
        for index in self.range(whole) if whole else ():
            yield index * most, most
        if rest:
            yield Place(self._builder, _WHOLE(total - rest)), rest

    def index(self, address: Place) -> Place:
        """The integer at `address`."""
        return Place(self._builder, self._builder.sext(self._builder.load(address.value, typ=_CELL), _WHOLE))

    def load(self, address: Place, count: int) -> Any:
        """A vector that begins with the `count` floats at `address`. Nothing beyond them is read."""
        kind = ir.VectorType(_REAL, width := _width(count))
        mask = ir.VectorType(_BIT, width)([lane < count for lane in range(width)])
        return self._call(f"llvm.masked.load.v{width}f32.p0", kind, address.value, _CELL(4), mask, kind(None))

    def repeated(self, address: Place, count: int) -> Any:
        """The float at `address`, in every lane."""
        return self._lanes(self._builder.load(address.value, typ=ir.VectorType(_REAL, 1)), [0] * _width(count))

    def store(self, address: Place, count: int, vector: Any) -> None:
        """Write the first `count` lanes."""
        self._builder.store(self._lanes(vector, list(range(count))), address.value, align=4)

    def multiply_add(self, left: Any, right: Any, total: Any) -> Any:
        """left × right + total."""
        return self._call(f"llvm.fma.v{left.type.count}f32", left.type, left, right, total)

    def variable(self, first: Any) -> Any:
        """A vector that a loop may `add_product` to."""
        with self._builder.goto_entry_block():
            slot = self._builder.alloca(first.type)
        self._builder.store(first, slot)
        return slot

    def add_product(self, variable: Any, left: Any, right: Any) -> None:
        """variable += left × right."""
        self._builder.store(self.multiply_add(left, right, self.read(variable)), variable)

    def read(self, variable: Any) -> Any:
        """The vector that it holds now."""
        return self._builder.load(variable)

    def largest(self, vectors: dict[int, Any]) -> tuple[Any, Any]:
        """In each lane the largest value, and its key. As in torch's pooling, the first wins a tie, and NaN all."""
        builder, ((first, top), *others) = self._builder, vectors.items()
        keys = ir.VectorType(_CELL, top.type.count)
        winner = keys(first)
        for key, vector in others:
            wins = builder.or_(builder.fcmp_ordered(">", vector, top), builder.fcmp_unordered("uno", vector, vector))
            top, winner = builder.select(wins, vector, top), builder.select(wins, keys(key), winner)
        return top, winner

    def _lanes(self, vector: Any, lanes: list[int]) -> Any:
        return self._builder.shuffle_vector(vector, vector, ir.VectorType(_CELL, len(lanes))(lanes))

    def _call(self, name: str, result: Any, *arguments: Any) -> Any:
        module, kind = self._builder.module, ir.FunctionType(result, [each.type for each in arguments])
        return self._builder.call(module.globals.get(name) or ir.Function(module, kind, name), arguments)


def compiled(loops: Callable[..., None], tensors: int) -> Callable[..., None]:
    """`loops(code, count, *addresses)` as a function of a count and some tensors' addresses. It frees Python's lock."""
    from llvmlite import binding  # it takes a tenth of a second, and most jobs have no convolution

    function = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), [_WHOLE, *[_ADDRESS] * tensors]), "loops")
    code = Code(function)
    loops(code, *(Place(code._builder, argument) for argument in function.args))
    code._builder.ret_void()

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_default_triple().create_target_machine(cpu=PROCESSOR, jit=True)
    module = binding.parse_assembly(str(function.module))
    passes = binding.create_new_module_pass_manager()
    passes.add_sroa_pass()  # variables become registers
    passes.run(module, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options()))
    engine = binding.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    address = engine.get_function_address(function.name)
    engine.detach()  # it owns the instructions, and a thread may still run them as the program ends
    signature = ctypes.CFUNCTYPE(None, ctypes.c_int64, *[ctypes.c_void_p] * tensors)
    return signature(address)


def _width(count: int) -> int:
    return max(4, 1 << (count - 1).bit_length())
