"""Each measure of speed, as a ratio to the best peer's."""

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


@dataclass(frozen=True)
class Measure:
    title: str
    figure: str
    against: str = ""  # The peers' figure, if it differs from gemcut's.


MEASURES = [
    Measure("Prefill", PREFILL),
    Measure("Decode", DECODE),
    Measure("Prefill at a depth", DEEP_PREFILL),
    Measure("Decode at a depth", DEEP_DECODE),
    Measure(f"{SEQUENCES} sequences, against one", TOGETHER, against=DECODE),
    Measure("First token", FIRST_TOKEN),
]


@dataclass(frozen=True)
class Comparison:
    measure: Measure
    model: ModelResults
    ours: float
    peer: float
    setting: str
    runs: tuple[int, int]  # The number of runs of gemcut, and of the peer's setting.

    @property
    def ratio(self) -> float:
        return speed(self.measure.figure, self.ours) / speed(self.measure.figure, self.peer)

    def text(self, value: float) -> str:
        if self.measure.figure == FIRST_TOKEN:
            return f"{value * 1000:.0f} ms"
        return f"{value:.0f}" if value >= 100 else f"{value:.1f}"


def label(model: ModelResults, results: list[ModelResults]) -> str:
    """Names the instruction set only where it is not the first model's."""
    return model.name if model.target == results[0].target else f"{model.name} ({model.target})"


def comparisons(measure: Measure, results: list[ModelResults]) -> Iterator[Comparison]:
    for model in results:
        if measure.figure not in model.figures:
            continue
        ours, theirs = model.figures[measure.figure], model.figures[measure.against or measure.figure]
        setting, peer = best_peer(measure.figure, theirs)
        yield Comparison(
            measure, model, ours.ours(), peer, setting, (len(ours.samples[OURS]), len(theirs.samples[setting]))
        )


def bandwidth_share(model: ModelResults) -> float | None:
    if DECODE not in model.figures or not model.bandwidth or not model.bytes_per_token:
        return None
    return model.figures[DECODE].ours() * model.bytes_per_token / model.bandwidth


def most_memory(model: ModelResults) -> float | None:
    """The peak private memory over all of gemcut's runs."""
    peaks = [max(figure.samples[OURS]) for name, figure in model.figures.items() if name.startswith(MEMORY)]
    return max(peaks, default=None)
