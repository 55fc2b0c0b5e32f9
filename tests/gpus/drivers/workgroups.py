"""Whether a step's large kernels have enough workgroups to fill a large GPU."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from gemcut_counts import Dispatch

ENOUGH = 128
DEPTHS = (0, 16384)
LEAST_SHARE = 0.02

# The least work that justifies a workgroup.
PAGE_KEYS, TILE_QUERIES = 64, 16
TILE_ROWS, TILE_WEIGHTS = 16, 8192  # A block of 32 weights for each of 256 threads.


class Fill(NamedTuple):
    kernel: str
    rows: int
    depth: int
    share: float  # Of the step's multiply-adds, in all its layers.
    workgroups: int
    wanted: int


def keys_seen(dispatch: Dispatch, position: int) -> int:
    return min(position + 1, dispatch.kv.window or position + 1)


def work(dispatch: Dispatch, end: int) -> int:
    """Its rows are the last before `end`."""
    if not dispatch.products_per_key:
        return dispatch.rows * dispatch.products
    return dispatch.products_per_key * sum(keys_seen(dispatch, row) for row in range(end - dispatch.rows, end))


def allowed(dispatch: Dispatch, end: int) -> int:
    """The most workgroups that its work can be cut into."""
    if not dispatch.products_per_key:
        return math.ceil(dispatch.rows / TILE_ROWS) * math.ceil(dispatch.products / TILE_WEIGHTS)
    heads, head_size, _ = dispatch.kv
    queries = dispatch.rows * dispatch.products_per_key // (2 * head_size * heads)  # That share a KV head.
    keys = work(dispatch, end) / dispatch.products_per_key / dispatch.rows
    return heads * math.ceil(queries / TILE_QUERIES) * math.ceil(keys / PAGE_KEYS)


def fills(steps: dict[int, list[Dispatch]]) -> Iterator[Fill]:
    """One for each step and each kernel with more than LEAST_SHARE of its work."""
    for rows, step in sorted(steps.items()):
        kernels = {dispatch.kernel: dispatch for dispatch in step}
        uses = Counter(dispatch.kernel for dispatch in step)
        for depth in DEPTHS:
            works = {name: uses[name] * work(dispatch, depth + rows) for name, dispatch in kernels.items()}
            for name, dispatch in kernels.items():
                if (share := works[name] / sum(works.values())) > LEAST_SHARE:
                    wanted = min(ENOUGH, allowed(dispatch, depth + rows))
                    yield Fill(name, rows, depth, share, dispatch.main_launch["workgroups"], wanted)
