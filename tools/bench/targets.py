"""The speed that gemcut must reach and aims for, and how results compare with it."""

from collections.abc import Iterator
from dataclasses import dataclass

from results import (
    DECODE,
    DEEP_DECODE,
    DEEP_PREFILL,
    FIRST_TOKEN,
    MEMORY,
    OURS,
    PREFILL,
    SEQUENCES,
    TOGETHER,
    ModelResults,
    best_peer,
    speed,
)

BANDWIDTH_AIM = 0.95
MEMORY_LIMIT = 150e6
SMALL_MODEL_PARAMETERS = 1.5e9
SMALL_MODEL_FIRST_TOKEN = 0.1


@dataclass(frozen=True)
class Target:
    """Ratios to the best peer."""

    title: str
    figure: str
    must: float
    aim: float | None
    against: str = ""  # The peers' figure, if it is another.


PREFILL_TARGET = Target("Prefill", PREFILL, 1.5, 2)
AVX2_PREFILL_TARGET = Target("Prefill, AVX2", PREFILL, 1.2, 1.5)
TARGETS = [
    PREFILL_TARGET,
    AVX2_PREFILL_TARGET,
    Target("Decode", DECODE, 0.97, 1.05),
    Target("Prefill at a depth", DEEP_PREFILL, 1.2, 2),
    Target("Decode at a depth", DEEP_DECODE, 1, 1.3),
    Target(f"{SEQUENCES} sequences, against one", TOGETHER, 4, 6, against=DECODE),
    Target("First token", FIRST_TOKEN, 3, None),
]


@dataclass(frozen=True)
class Comparison:
    target: Target
    model: ModelResults
    ours: float
    peer: float
    setting: str
    runs: tuple[int, int]  # Ours, and that setting's.

    @property
    def ratio(self) -> float:
        return speed(self.target.figure, self.ours) / speed(self.target.figure, self.peer)

    @property
    def met(self) -> bool:
        return self.ratio >= self.target.must

    def text(self, value: float) -> str:
        if self.target.figure == FIRST_TOKEN:
            return f"{value * 1000:.0f} ms"
        return f"{value:.0f}" if value >= 100 else f"{value:.1f}"


def label(model: ModelResults, results: list[ModelResults]) -> str:
    """Names the instruction set only where it is not the first model's."""
    return model.name if model.target == results[0].target else f"{model.name} ({model.target})"


def comparisons(target: Target, results: list[ModelResults]) -> Iterator[Comparison]:
    for model in results:
        prefill_target = AVX2_PREFILL_TARGET if model.target == "avx2" else PREFILL_TARGET
        if target.figure not in model.figures or (target.figure == PREFILL and target != prefill_target):
            continue
        ours, theirs = model.figures[target.figure], model.figures[target.against or target.figure]
        setting, peer = best_peer(target.figure, theirs)
        yield Comparison(
            target, model, ours.ours(), peer, setting, (len(ours.samples[OURS]), len(theirs.samples[setting]))
        )


def bandwidth_share(model: ModelResults) -> float | None:
    if DECODE not in model.figures or not model.bandwidth or not model.bytes_per_token:
        return None
    return model.figures[DECODE].ours() * model.bytes_per_token / model.bandwidth


def most_memory(model: ModelResults) -> float | None:
    """The most that any of gemcut's runs took."""
    peaks = [max(figure.samples[OURS]) for name, figure in model.figures.items() if name.startswith(MEMORY)]
    return max(peaks, default=None)
