"""Reads the last NIR of a shader, as a driver lists it: the form from which it selects instructions."""

import math
import re
from dataclasses import dataclass, field

VALUE = re.compile(r"\s*(?:(?:con|div) )?(\d+)(?:x(\d+))? +%(\d+) = @?(\w+)(.*)")
OPERAND = re.compile(r"%(\d+)(?:\.(\w+))?")
MATRIX = re.compile(r"cmat_muladd|dpas")
DOT = re.compile(r"[su]+dot_4x8")
FLOAT = re.compile(r"f(fma|mad|mul)")
# These become no instruction.
FREE = re.compile(r"load_const|undefined|phi|mov|vec\d+|(un)?pack_64|load_(scalar|vector)_arg|resource_intel")


@dataclass
class Operation:
    name: str
    result: int = -1
    bits: int = 0
    components: int = 1
    text: str = ""  # What follows its name.
    operands: list[int] = field(default_factory=list)


@dataclass
class Block:
    operations: list[Operation] = field(default_factory=list)
    successors: list[int] = field(default_factory=list)
    condition: int | None = None  # If it holds, the first successor follows.

    def multiplies(self) -> bool:
        return any(kind.match(operation.name) for operation in self.operations for kind in (MATRIX, DOT, FLOAT))

    def size(self) -> int:
        return sum(not FREE.match(operation.name) for operation in self.operations)


@dataclass
class Function:
    threads: int
    blocks: dict[int, Block]


def read_nir(text: str) -> Function:
    """It is structured, or else has gotos. Either way a comment gives each block's successors."""
    blocks: dict[int, Block] = {}
    block, goto = Block(), None
    for line in text[text.index("\nimpl ") :].splitlines():
        if value := VALUE.match(line):
            operands = [int(number) for number, _ in OPERAND.findall(value[5])]
            block.operations.append(
                Operation(value[4], int(value[3]), int(value[1]), int(value[2] or 1), value[5], operands)
            )
        elif start := re.search(r"block b(\d+):", line):
            block = blocks[int(start[1])] = Block()
            goto = None
        elif effect := re.match(r"\s*@(\w+)", line):
            block.operations.append(Operation(effect[1]))
        elif branch := re.match(r"\s*(?:(?:con|div) )?if %(\d+)", line):
            block.condition = int(branch[1])
        elif branch := re.match(r"\s*goto b(\d+) if %(\d+).* else b(\d+)", line):
            block.condition, goto = int(branch[2]), [int(branch[1]), int(branch[3])]
        if "succs:" in line:
            block.successors = goto or [int(number) for number in re.findall(r"b(\d+)", line.split("succs:")[1])]
    for last in {to for block in blocks.values() for to in block.successors} - set(blocks):
        blocks[last] = Block()
    size = re.search(r"workgroup_size: (\d+), (\d+), (\d+)", text)
    assert size is not None
    return Function(math.prod(map(int, size.groups())), blocks)
