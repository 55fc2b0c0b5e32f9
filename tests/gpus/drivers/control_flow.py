"""The loops of a control-flow graph whose blocks are numbered in the order of their text."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

Successors = Mapping[int, Sequence[int]]


@dataclass(frozen=True, eq=False)
class Region:
    """A loop, or the whole shader."""

    header: int
    blocks: frozenset[int]
    parts: Sequence["int | Region"]  # Its own blocks and its inner loops, each before all that it leads to.

    def own_blocks(self) -> list[int]:
        return [part for part in self.parts if isinstance(part, int)]

    def inner_loops(self) -> list["Region"]:
        return sorted((part for part in self.parts if isinstance(part, Region)), key=lambda loop: loop.header)

    def walk(self) -> Iterator["Region"]:
        yield self
        for loop in self.inner_loops():
            yield from loop.walk()


def postorder(start: int, edges: Successors, seen: set[int]) -> list[int]:
    order, stack = [], [(start, iter(edges[start]))]
    seen.add(start)
    while stack:
        block = next((block for block in stack[-1][1] if block not in seen), None)
        if block is None:
            order.append(stack.pop()[0])
        else:
            seen.add(block)
            stack.append((block, iter(edges[block])))
    return order


def find_loops(successors: Successors, header: int = 0, blocks: frozenset[int] | None = None) -> Region:
    """Inner loops are the strongly connected components that are left without the edges to the header (Kosaraju)."""
    blocks = blocks or frozenset(successors)
    forward = {block: [to for to in successors[block] if to in blocks and to != header] for block in blocks}
    order = postorder(header, forward, set())[::-1]
    backward: dict[int, list[int]] = {block: [] for block in order}
    for block in order:
        for to in forward[block]:
            backward[to].append(block)

    parts: list[int | Region] = []
    seen: set[int] = set()
    for block in order:
        if block not in seen:
            component = frozenset(postorder(block, backward, seen))
            is_loop = len(component) > 1 or block in forward[block]
            parts.append(find_loops(successors, block, component) if is_loop else block)
    return Region(header, blocks, parts)
