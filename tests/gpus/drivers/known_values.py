"""The values of a shader that follow from constants and from the numbers of its threads, for one workgroup.

A set of threads is an integer with a bit for each. A number is an array with an element for each thread, or None if it
depends on memory, on push constants or on the workgroup.
"""

import re
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from nir import OPERAND, Function, Operation
from numpy.typing import NDArray

Numbers = NDArray[np.int64]


class Truth(NamedTuple):
    """The threads in which a condition is known to hold, and those in which it is known not to."""

    holds: int = 0
    fails: int = 0


Value = Numbers | Truth | None


def signed(x: Numbers) -> Numbers:
    return x.astype(np.int32).astype(np.int64)


def bit_field(x: Numbers, offset: Numbers, width: Numbers) -> Numbers:
    return np.asarray(x >> (offset & 31) & (1 << (width & 31)) - 1)


ARITHMETIC: dict[str, Callable[..., Numbers | NDArray[np.bool_]]] = {
    **dict.fromkeys(("mov", "u2u32", "u2u16", "u2u8"), lambda a: a),
    **dict.fromkeys(("imul", "umul24", "umul24_relaxed", "imul_32x16", "umul_32x16"), lambda a, b: a * b),
    **dict.fromkeys(("ubfe", "ubitfield_extract"), bit_field),
    "iadd": lambda a, b: a + b,
    "iadd3": lambda a, b, c: a + b + c,
    "isub": lambda a, b: a - b,
    "ineg": lambda a: -a,
    "imad": lambda a, b, c: a * b + c,
    "umul_high": lambda a, b: a * b >> 32,
    "imul_high": lambda a, b: signed(a) * signed(b) >> 32,
    "lea_nv": lambda a, b, shift: a + (b << shift),
    "ishl": lambda a, b: a << (b & 31),
    "ushr": lambda a, b: a >> (b & 31),
    "ishr": lambda a, b: signed(a) >> (b & 31),
    "extract_u8": lambda a, b: a >> 8 * b & 0xFF,
    "extract_u16": lambda a, b: a >> 16 * b & 0xFFFF,
    "inot": lambda a: ~a,
    "iand": lambda a, b: a & b,
    "ior": lambda a, b: a | b,
    "ixor": lambda a, b: a ^ b,
    "umin": np.minimum,
    "umax": np.maximum,
    "imin": lambda a, b: np.minimum(signed(a), signed(b)),
    "imax": lambda a, b: np.maximum(signed(a), signed(b)),
    "ieq": lambda a, b: a == b,
    "ine": lambda a, b: a != b,
    "ult": lambda a, b: a < b,
    "uge": lambda a, b: a >= b,
    "ilt": lambda a, b: signed(a) < signed(b),
    "ige": lambda a, b: signed(a) >= signed(b),
    "bitz": lambda a, b: a >> b & 1 == 0,
    "bitnz": lambda a, b: a >> b & 1 != 0,
}
LOGIC: dict[str, Callable[..., Truth]] = {
    "mov": lambda a: a,
    "inot": lambda a: Truth(a.fails, a.holds),
    "iand": lambda a, b: Truth(a.holds & b.holds, a.fails | b.fails),
    "ior": lambda a, b: Truth(a.holds | b.holds, a.fails & b.fails),
}
FOLLOWED = {*ARITHMETIC, "bcsel", "b2i32", "phi", "mbcnt_amd"}


def register_of(load: Operation) -> tuple[str, ...]:
    return (load.name, *re.findall(r"base=(\d+)", load.text))


class KnownValues:
    """Works out only what the branches depend on."""

    def __init__(self, function: Function, subgroup: int) -> None:
        self.thread = np.arange(function.threads, dtype=np.int64)
        self.all = (1 << function.threads) - 1
        self.subgroup = subgroup
        self.values: dict[int, Value] = {}
        self.definitions = {one.result: one for block in function.blocks.values() for one in block.operations}

        needed: set[int] = set()
        pending = [block.condition for block in function.blocks.values() if block.condition is not None]
        while pending:
            operation = self.definitions[pending.pop()]
            if operation.result not in needed and operation.name in FOLLOWED:
                needed.add(operation.result)
                pending += operation.operands
            elif operation.name not in FOLLOWED:
                self.values[operation.result] = self.source(operation)
        self.slices = {
            number: [one for one in block.operations if one.result in needed]
            for number, block in function.blocks.items()
        }

    def truth(self, value: int) -> Truth:
        known = self.values.get(value)
        return known if isinstance(known, Truth) else Truth()

    def enter(self, block: int, arrivals: dict[int, int]) -> None:
        """`arrivals` has the threads that come from each predecessor."""
        phis = {one.result: self.phi(one, arrivals) for one in self.slices[block] if one.name == "phi"}
        self.values |= phis
        for operation in self.slices[block]:
            if operation.name != "phi":
                self.values[operation.result] = self.compute(operation)

    def source(self, operation: Operation) -> Value:
        name, thread = operation.name, self.thread
        if name == "load_const" and operation.components == 1:
            if operation.bits == 1:
                return Truth(holds=self.all) if "true" in operation.text else Truth(fails=self.all)
            return np.full_like(thread, int(re.findall(r"0x\w+", operation.text)[0], 16) & 0xFFFFFFFF)
        register = register_of(operation)
        if name in ("load_vector_arg_amd", "load_local_invocation_id") or register == ("load_sysval_nv", "33"):
            return thread
        if name == "load_subgroup_invocation" or register == ("load_sysval_nv", "0"):
            return thread % self.subgroup
        if name == "load_simd_width_intel":
            return np.full_like(thread, self.subgroup)
        if name == "load_subgroup_id" or register == self.pushed_subgroup_number:
            return thread // self.subgroup
        # AMD has the subgroup's number in some bits of a register.
        if register == ("load_ttmp_register_amd", "8"):
            return thread // self.subgroup << 25
        if name == "load_scalar_arg_amd" and self.has_subgroup_field(operation.result):
            return thread // self.subgroup << 20
        return None

    @cached_property
    def pushed_subgroup_number(self) -> tuple[str, ...] | None:
        """Older Intel chips get it among the push constants: it is the one that is scaled and added to the lane."""
        for total in self.definitions.values():
            terms = [self.definitions[operand] for operand in total.operands] if total.name in ("iadd", "ior") else []
            if any(term.name == "load_subgroup_invocation" for term in terms):
                for factor in (self.definitions[operand] for term in terms for operand in term.operands):
                    if factor.name == "load_push_data_intel":
                        return register_of(factor)
        return None

    def has_subgroup_field(self, value: int) -> bool:
        reads = (one for one in self.definitions.values() if one.name == "ubfe" and one.operands[0] == value)
        return any(re.search(r"\(0x1[4-8]\),", one.text) for one in reads)

    def elements(self, threads: int) -> NDArray[np.bool_]:
        packed = np.frombuffer(threads.to_bytes(len(self.thread) // 8 + 1, "little"), np.uint8)
        return np.unpackbits(packed, count=len(self.thread), bitorder="little").astype(bool)

    def phi(self, operation: Operation, arrivals: dict[int, int]) -> Value:
        sources = {int(block): int(value) for block, value in re.findall(r"b(\d+): %(\d+)", operation.text)}
        return self.select(operation, [(threads, sources[block]) for block, threads in arrivals.items()])

    def select(self, operation: Operation, choices: list[tuple[int, int]]) -> Value:
        """Each choice is a set of threads and the value that they take."""
        if operation.bits == 1:
            holds = sum(threads & self.truth(value).holds for threads, value in choices)
            return Truth(holds, sum(threads & self.truth(value).fails for threads, value in choices))
        result = None
        for threads, value in choices:
            numbers = self.values.get(value)
            if threads and not isinstance(numbers, np.ndarray):
                return None
            if threads and isinstance(numbers, np.ndarray):
                result = numbers if result is None else np.where(self.elements(threads), numbers, result)
        return result

    def compute(self, operation: Operation) -> Value:
        name, operands = operation.name, operation.operands
        if operation.components > 1 or operation.bits > 32:
            return None
        if operation.bits == 1 and name in LOGIC:
            return LOGIC[name](*map(self.truth, operands))
        if name in ("bcsel", "b2i32"):
            holds, fails = self.truth(operands[0])
            if holds | fails != self.all and operation.bits != 1:
                return None
            if name == "b2i32":
                return self.elements(holds).astype(np.int64)
            return self.select(operation, [(holds, operands[1]), (fails, operands[2])])

        numbers = [self.values.get(operand) for operand in operands]
        known = [one for one in numbers if isinstance(one, np.ndarray)]
        if len(known) < len(numbers) or any(axis not in ("", "x") for _, axis in OPERAND.findall(operation.text)):
            return None
        if name == "mbcnt_amd":
            return self.thread % self.subgroup + known[1] if (known[0] == 0xFFFFFFFF).all() else None
        result = ARITHMETIC[name](*known)
        if operation.bits != 1:
            return result.astype(np.int64) & (1 << operation.bits) - 1
        holds = int.from_bytes(np.packbits(result, bitorder="little").tobytes(), "little")
        return Truth(holds, self.all & ~holds)
