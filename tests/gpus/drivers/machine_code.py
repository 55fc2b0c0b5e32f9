"""Reads the machine code in the listings of Mesa's compilers for AMD, NVIDIA and Intel."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from control_flow import Region, find_loops

# These only wait, or tell the scheduler something.
IDLE = re.compile(r"s_wait|s_delay_alu|s_clause|s_nop|s_set_inst_prefetch|s_inst_prefetch|s_code_end|sync$|nop$")


class Instruction(NamedTuple):
    name: str
    lanes: int  # The threads' worth of an issue slot that it takes.
    matrix_products: int = 0


@dataclass
class Graph:
    """Blocks in the order of their text. Each runs on into the next, unless it is ended."""

    blocks: list[list[Instruction]] = field(default_factory=lambda: [[]])
    labels: dict[str, int] = field(default_factory=dict)
    jumps: dict[int, list[str]] = field(default_factory=lambda: defaultdict(list))
    ended: set[int] = field(default_factory=set)

    def add(self, name: str, lanes: int, matrix_products: int = 0) -> None:
        if not IDLE.match(name):
            self.blocks[-1].append(Instruction(name, lanes, matrix_products))

    def label(self, name: str) -> None:
        self.labels[name] = len(self.blocks)
        self.blocks.append([])

    def jump(self, labels: list[str], always: bool) -> None:
        self.jumps[len(self.blocks) - 1] = labels
        if always:
            self.ended.add(len(self.blocks) - 1)
        self.blocks.append([])

    def loops(self) -> Region:
        successors = {block: [self.labels[to] for to in self.jumps[block]] for block in range(len(self.blocks))}
        for block, following in itertools.pairwise(successors):
            if block not in self.ended:
                successors[block].append(following)
        return find_loops(successors)


def volume(pattern: str, text: str) -> int:
    shape = re.search(pattern, text)
    return math.prod(map(int, shape.groups())) if shape else 0


def read_amd(text: str, subgroup: int) -> Graph:
    graph = Graph()
    for label, name, operand in re.findall(r"^(?:(BB\d+):|\t([a-z]\w+) ?(\S*))", text, re.MULTILINE):
        if label:
            graph.label(label)
            continue
        graph.add(name, subgroup, volume(r"wmma_\w+_(\d+)x(\d+)x(\d+)", name))
        if name.startswith(("s_branch", "s_cbranch")) and operand.startswith("BB"):
            graph.jump([operand], always=name == "s_branch")
        elif name == "s_endpgm":
            graph.jump([], always=True)
    return graph


def read_nvidia(text: str, subgroup: int) -> Graph:
    graph = Graph()
    for line in text.splitlines():
        if block := re.match(r"block\S* (\d+)", line):
            graph.label(block[1])
        elif line.startswith("} -> "):
            graph.jump(re.findall(r"\d+", line), always=True)
        elif instruction := re.match(r"(?:@\S+)?\s+(?:[^=/]*= )?(\S+)", line):
            graph.add(instruction[1], subgroup, volume(r"mma\.m(\d+)n(\d+)k(\d+)", instruction[1]))
    return graph


def read_intel(text: str, least_lanes: int) -> Graph:
    """Its loops are contiguous, so only the jumps that close them are followed."""
    graph = Graph()
    closed = re.findall(r"while\(\d+\)\s+JIP:\s+(\w+)", text)
    for line in text.splitlines():
        if label := re.match(r"(LABEL\d+):", line):
            for depth in reversed(range(closed.count(label[1]))):  # Loops that start together need a header each.
                graph.label(f"{label[1]}.{depth}")
        elif instruction := re.match(r"(?:\(\S+\) )?([a-z]\w*)[^(]*\((\d+)\)", line):
            name, lanes = instruction[1], int(instruction[2])
            factors_in_word = 4 if re.search(r">U?B\b", line) else 2
            graph.add(name, max(lanes, least_lanes), volume(r"dpas\.(\d+)x(\d+)", line) * lanes * factors_in_word)
            if name == "while":
                start = line.split("JIP:")[1].split()[0]
                depth = sum(to.startswith(f"{start}.") for jumps in graph.jumps.values() for to in jumps)
                graph.jump([f"{start}.{depth}"], always=False)
    return graph


def bodies(listings: dict[str, str], subgroup: int, least_lanes: int) -> Iterator[list[Instruction]]:
    """The instructions outside all loops, and then each loop's own, outermost first. Nothing if there is no code."""
    if "Assembly" in listings:
        graph = read_amd(listings["Assembly"], subgroup)
    elif "NAK assembly" in listings:
        graph = read_nvidia(listings["NAK assembly"], subgroup)
    elif "GEN Assembly" in listings:
        graph = read_intel(listings["GEN Assembly"], least_lanes)
    else:
        return
    for region in graph.loops().walk():
        yield [instruction for block in region.own_blocks() for instruction in graph.blocks[block]]
