"""Follows one workgroup through a shader's branches, and counts the threads that enter each block."""

import math
from collections import Counter, defaultdict

from control_flow import Region, find_loops
from known_values import KnownValues
from nir import Function

ASSUMED_ROUNDS = 65  # Enough to end a loop over a page of keys that tests at its top.
MOST_ROUNDS = 1024


class Trace:
    def __init__(self, function: Function, subgroup: int) -> None:
        self.blocks = function.blocks
        self.whole = find_loops({number: block.successors for number, block in self.blocks.items()})
        self.visits: dict[int, Counter[int]] = defaultdict(Counter)  # By block, and by set of threads.
        self._subgroups = [(1 << subgroup) - 1 << first for first in range(0, function.threads, subgroup)]
        self._known = KnownValues(function, subgroup)
        self._arrivals: dict[int, dict[int, int]] = defaultdict(dict, {0: {0: self._known.all}})
        self._longest_paths = {region: self._longest_paths_in(region) for region in self.whole.walk()}
        self._long_loops = 0
        self._visits: list[tuple[int, int]] = []  # A block, and the threads that entered it.
        self._run_once(self.whole)
        for block, threads in self._visits:
            self.visits[block][threads] += 1

    def threads_in(self, block: int) -> int:
        return sum(threads.bit_count() * times for threads, times in self.visits[block].items())

    def subgroups_in(self, block: int) -> int:
        visits = self.visits[block].items()
        return sum(times for threads, times in visits for subgroup in self._subgroups if threads & subgroup)

    def _exits(self, loop: Region) -> set[int]:
        return {to for block in loop.blocks for to in self.blocks[block].successors} - loop.blocks

    def _longest_paths_in(self, region: Region) -> dict[int, float]:
        """From each of its parts to the end of a round. A path that leaves it has no entry."""
        paths: dict[int, float] = {region.header: 0}
        for part in reversed(region.parts):
            if isinstance(part, Region):
                size = ASSUMED_ROUNDS * sum(self.blocks[block].size() for block in part.blocks)
                start, following = part.header, list(self._exits(part))
            else:
                start, size, following = part, self.blocks[part].size(), self.blocks[part].successors
            if start != region.header:
                paths[start] = size + max((paths.get(to, -math.inf) for to in following), default=0)
        return paths

    def _run_once(self, region: Region) -> bool:
        """Returns whether any of its branches was undecidable. Those take the longer path."""
        has_guessed = False
        for part in region.parts:
            if isinstance(part, Region):
                self._run_loop(part)
                continue
            arrivals = self._arrivals.pop(part, None)
            if not arrivals:
                continue
            block, threads = self.blocks[part], sum(arrivals.values())
            self._visits.append((part, threads))
            self._known.enter(part, arrivals)
            taken = threads
            if block.condition is not None:
                holds, fails = self._known.truth(block.condition)
                has_guessed |= threads & ~(holds | fails) != 0
                first, second = (self._longest_paths[region].get(to, -math.inf) for to in block.successors)
                taken &= ~fails if first >= second else holds
            for to, going in zip(block.successors, (taken, threads & ~taken), strict=False):
                if going:
                    self._arrivals[to][part] = self._arrivals[to].get(part, 0) | going
        return has_guessed

    def _run_loop(self, loop: Region) -> None:
        """If it never ends, its trip count is dynamic: assume many iterations if it multiplies, and otherwise one."""
        rounds, limit, long_before = 0, MOST_ROUNDS, self._long_loops
        after_one_round = 0
        while self._arrivals.get(loop.header) and rounds < limit:
            rounds += 1
            if self._run_once(loop):
                limit = ASSUMED_ROUNDS
            after_one_round = after_one_round or len(self._visits)
            if self._long_loops > long_before and limit != MOST_ROUNDS:
                break  # The loop within outweighs all else.
        threads = sum(self._arrivals.pop(loop.header, {}).values())
        if not threads:
            return
        if any(self.blocks[block].multiplies() for block in loop.blocks):
            self._long_loops += 1
        else:
            del self._visits[after_one_round:]
        ways_out = [
            (block, to) for block in loop.blocks for to in self.blocks[block].successors if to not in loop.blocks
        ]
        block, to = min(ways_out)
        self._arrivals[to][block] = self._arrivals[to].get(block, 0) | threads
