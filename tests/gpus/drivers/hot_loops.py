"""What the loops that hold a shader's multiply-adds execute. docs/measuring.md has the method."""

import functools
import math
from collections import Counter
from dataclasses import dataclass, field

from control_flow import Region
from machine_code import Instruction, bodies
from nir import DOT, FLOAT, MATRIX, read_nir
from workgroup_trace import Trace

LEAST_SHARE_OF_KIND = 1 / 3  # Fewer multiplications than this are taken to apply scales.
LEAST_SHARE_OF_LOOP = 1 / 10


class UnmatchedLoops(Exception):
    """The driver changed the loops too much after its last NIR."""


@dataclass
class Executed:
    """By one workgroup. An instruction counts once for each thread that its issue slot could serve."""

    instructions: Counter[str] = field(default_factory=Counter)
    products: Counter[str] = field(default_factory=Counter)  # By kind: "matrix", "dot" or "float".

    def __add__(self, other: "Executed") -> "Executed":
        return Executed(self.instructions + other.instructions, self.products + other.products)

    def kinds(self) -> list[str]:
        return [kind for kind, count in self.products.items() if count >= LEAST_SHARE_OF_KIND * self.products.total()]

    def useful_products(self, matrix_passes: int = 1) -> float:
        return sum(self.products[kind] / (matrix_passes if kind == "matrix" else 1) for kind in self.kinds())


def executed_in(region: Region, code: list[Instruction], trace: Trace) -> Executed:
    """Its own machine code runs as often as its own NIR does on average."""
    executed = Executed()
    blocks = {number: trace.blocks[number] for number in region.own_blocks()}
    subgroups = {number: trace.subgroups_in(number) for number in blocks}

    def mean_subgroups(weights: dict[int, int]) -> float:
        return sum(subgroups[number] * weight for number, weight in weights.items()) / max(sum(weights.values()), 1)

    times = mean_subgroups({number: block.size() for number, block in blocks.items()})
    for instruction in code:
        executed.instructions[instruction.name] += round(instruction.lanes * times)

    matrix_operations: Counter[int] = Counter()
    for number, block in blocks.items():
        threads = trace.threads_in(number)
        for operation in block.operations:
            if MATRIX.match(operation.name):
                matrix_operations[number] += 1
            elif DOT.match(operation.name):
                executed.products["dot"] += 4 * threads
            elif FLOAT.match(operation.name):
                executed.products["float"] += operation.components * threads
    matrix_products = sum(instruction.matrix_products for instruction in code)
    executed.products["matrix"] = round(matrix_products * mean_subgroups(matrix_operations))
    return executed


def align(nir_sizes: list[int], code_sizes: list[int]) -> tuple[int, ...]:
    """Which NIR each body of machine code is from, by order and size. Intel's compiler can still unroll a loop."""
    if len(code_sizes) > len(nir_sizes):
        raise UnmatchedLoops("its machine code has more loops than its NIR")

    @functools.cache
    def best(first: int, body: int) -> tuple[float, tuple[int, ...]]:
        if body == len(code_sizes):
            return 0, ()
        choices = []
        for place in range(first, len(nir_sizes) - len(code_sizes) + body + 1):
            distance, places = best(place + 1, body + 1)
            choices.append(
                (distance + abs(math.log1p(nir_sizes[place]) - math.log1p(code_sizes[body])), (place, *places))
            )
        return min(choices)

    return (0, *best(1, 1)[1])


def hot_loops(listings: dict[str, str], subgroup: int, least_lanes: int) -> Executed | None:
    """The outermost loops that multiply, or the whole shader if most of that is in none. None without machine code."""
    code = list(bodies(listings, subgroup, least_lanes))
    if not code:
        return None
    trace = Trace(read_nir(next(text for name, text in listings.items() if "NIR" in name)), subgroup)
    regions = list(trace.whole.walk())
    sizes = [sum(trace.blocks[block].size() for block in region.own_blocks()) for region in regions]
    places = align(sizes, [len(body) for body in code])
    kept = {regions[place]: body for place, body in zip(places, code, strict=True)}
    own = {region: executed_in(region, kept.get(region, []), trace) for region in regions}

    def within(region: Region) -> Executed:
        return sum((own[inner] for inner in region.walk()), Executed())

    whole = within(trace.whole)

    def size(executed: Executed) -> int:
        """Beside dot products, floats are multiplied only to apply scales and norms."""
        return executed.products["dot"] if whole.products["dot"] else executed.products.total()

    loops = map(within, trace.whole.inner_loops())
    least = LEAST_SHARE_OF_LOOP * size(whole)
    for region in own.keys() - kept.keys():
        names = (operation.name for block in region.own_blocks() for operation in trace.blocks[block].operations)
        if size(own[region]) > least or any(map(MATRIX.match, names)):
            raise UnmatchedLoops("a hot loop of its NIR is not in its machine code")
    hot = sum((loop for loop in loops if size(loop) > least), Executed())
    return hot if 2 * size(hot) > size(whole) else whole
