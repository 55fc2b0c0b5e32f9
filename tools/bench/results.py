"""What a comparison measured, in a form that can be saved, merged and drawn again."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median

OURS = "gemcut"
BASELINE = "baseline"  # An earlier build of gemcut.

# Rates are in tokens a second, times in seconds and memory in bytes.
PREFILL, DECODE = "prefill", "decode"
DEEP_PREFILL, DEEP_DECODE = "deep prefill", "deep decode"
TOGETHER = "sequences together"
FIRST_TOKEN = "first token"
MEMORY = "private memory"
COMPILE_TIME, COMPILE_MEMORY = "compile time", "compile memory"

SEQUENCES = 8


@dataclass
class Figure:
    """One measure of one model. All its samples come from one run, so that they are comparable."""

    size: str = ""  # Such as "512 tokens".
    samples: dict[str, list[float]] = field(default_factory=dict)  # By setting.

    def add(self, setting: str, value: float) -> None:
        self.samples.setdefault(setting, []).append(value)

    def ours(self) -> float:
        return median(self.samples[OURS])

    def peers(self) -> dict[str, float]:
        return {setting: median(values) for setting, values in self.samples.items() if setting not in (OURS, BASELINE)}


@dataclass
class ModelResults:
    name: str
    target: str = ""  # The instruction set that gemcut ran.
    parameters: int = 0
    bytes_per_token: int | None = None  # None for a model with experts.
    bandwidth: float | None = None  # Bytes a second, on the day that decode was measured.
    figures: dict[str, Figure] = field(default_factory=dict)


def speed(figure: str, value: float) -> float:
    """Converts a value so that higher is better."""
    return 1 / value if figure == FIRST_TOKEN else value


def best_peer(name: str, figure: Figure) -> tuple[str, float]:
    """The setting with the best median, and that median."""
    return max(figure.peers().items(), key=lambda peer: speed(name, peer[1]))


def merge(results: list[ModelResults], new: ModelResults) -> None:
    """Adds a model, or replaces those of its figures that `new` has."""
    old = next((model for model in results if (model.name, model.target) == (new.name, new.target)), None)
    if old is None:
        results.append(new)
        return
    old.figures |= new.figures
    if DECODE in new.figures:
        old.bandwidth = new.bandwidth


def save(results: list[ModelResults], path: Path) -> None:
    partial = path.with_name(path.name + ".partial")
    partial.write_text(json.dumps([asdict(model) for model in results], indent=1) + "\n")
    partial.replace(path)


def load(path: Path) -> list[ModelResults]:
    try:
        return [
            ModelResults(**model | {"figures": {name: Figure(**f) for name, f in model["figures"].items()}})
            for model in json.loads(path.read_text())
        ]
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise SystemExit(f"compare.py: {path} holds no results ({error}); name a file that --results wrote") from error
