"""The order of runs. Programs alternate, and a peer's setting is repeated only while it may still be the best."""

import math
import sys
from collections.abc import Sequence

from programs import Gemcut, LlamaCpp, Rates, Work, parse_rates
from results import DECODE, DEEP_DECODE, DEEP_PREFILL, FIRST_TOKEN, PREFILL, SEQUENCES, TOGETHER, Figure, speed

CLOSE = 0.9  # A fraction of the best peer's median.
FIRST_TOKEN_PATIENCE = 1.5  # A multiple of the best peer's time.


def contends(setting: str, name: str, figure: Figure) -> bool:
    """Whether a setting is untried, or has ever come close to the best."""
    if setting not in figure.samples:
        return True
    best = max(speed(name, value) for value in figure.peers().values())
    return max(speed(name, value) for value in figure.samples[setting]) >= CLOSE * best


def record(figures: dict[str, Figure], name: str, setting: str, value: float | None) -> None:
    if value is not None:
        figures[name].add(setting, value)
        print(f"  {name}, {setting}: {value:.4g}", file=sys.stderr)


def record_rates(figures: dict[str, Figure], names: tuple[str, str], setting: str, rates: Rates) -> None:
    for name, rate in zip(names, rates, strict=True):
        record(figures, name, setting, rate)


def measure_rates(builds: Sequence[Gemcut], peers: Sequence[LlamaCpp], work: Work, rounds: int) -> dict[str, Figure]:
    figures = {PREFILL: Figure(f"{work.prompt} tokens")} if work.prompt else {}
    if work.generated:
        figures |= {name: Figure(f"{work.generated} tokens") for name in (DECODE, TOGETHER)}
    for _ in range(rounds):
        for gemcut in builds:
            record_rates(figures, (PREFILL, DECODE), gemcut.name, gemcut.rates(work))
            if work.generated:
                together = parse_rates(gemcut.bench(Work(0, work.generated), SEQUENCES))
                record(figures, TOGETHER, gemcut.name, together.decode)
        for peer in peers:
            open_figures = [name for name, figure in figures.items() if contends(peer.name, name, figure)]
            part = Work(work.prompt * (PREFILL in open_figures), work.generated * (DECODE in open_figures))
            if part.prompt or part.generated:
                record_rates(figures, (PREFILL, DECODE), peer.name, peer.rates(part))
    return figures


def deep_candidates(peers: Sequence[LlamaCpp], shallow: dict[str, Figure]) -> list[LlamaCpp]:
    """Among settings with the same attention, only the best in an empty context can be the best at a depth. The fastest
    come first, because they rule out the most."""
    prefill, decode = shallow[PREFILL].peers(), shallow[DECODE].peers()

    def leads(peer: LlamaCpp, rates: dict[str, float]) -> bool:
        return rates[peer.name] == max(rates[other.name] for other in peers if other.attention == peer.attention)

    leaders = [peer for peer in peers if leads(peer, prefill) or leads(peer, decode)]
    return sorted(leaders, key=lambda peer: -prefill[peer.name] * decode[peer.name])


def measure_depth(
    gemcut: Gemcut, peers: Sequence[LlamaCpp], work: Work, rounds: int, shallow: dict[str, Figure]
) -> dict[str, Figure]:
    figures = {
        DEEP_PREFILL: Figure(f"{work.prompt} tokens after {work.depth}"),
        DEEP_DECODE: Figure(f"{work.generated} tokens after {work.depth}"),
    }

    def can_win(peer: LlamaCpp, name: str, shallow_name: str) -> bool:
        """No setting is faster in a full context than in an empty one."""
        best = max(figures[name].peers().values(), default=0)
        return max(shallow[shallow_name].samples[peer.name]) > best and contends(peer.name, name, figures[name])

    for _ in range(rounds):
        record_rates(figures, (DEEP_PREFILL, DEEP_DECODE), gemcut.name, gemcut.rates(work))
        for peer in deep_candidates(peers, shallow):
            if can_win(peer, DEEP_PREFILL, PREFILL) or can_win(peer, DEEP_DECODE, DECODE):
                record_rates(figures, (DEEP_PREFILL, DEEP_DECODE), peer.name, peer.rates(work))
    return figures


def measure_first_token(gemcut: Gemcut, peers: Sequence[LlamaCpp], rounds: int) -> dict[str, Figure]:
    _, tokens = gemcut.first_token()
    figure = Figure(f"{tokens} tokens of prompt")
    figures = {FIRST_TOKEN: figure}
    for _ in range(rounds):
        record(figures, FIRST_TOKEN, gemcut.name, gemcut.first_token()[0])
        for peer in peers:
            # A setting that has finished once is never stopped early, which would bias its median.
            best = math.inf if peer.name in figure.samples else min(figure.peers().values(), default=math.inf)
            if math.isfinite(seconds := peer.first_token(tokens, FIRST_TOKEN_PATIENCE * best)):
                record(figures, FIRST_TOKEN, peer.name, seconds)
        peers = [peer for peer in peers if peer.name in figure.samples and contends(peer.name, FIRST_TOKEN, figure)]
    return figures
