"""The commands that measure gemcut and each setting of each peer."""

import itertools
import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from process import run
from results import OURS

FIRST_TOKEN_PROMPT = "Why is the sky blue?"


@dataclass(frozen=True)
class Work:
    """Tokens to prefill and to decode, each after `depth` of context. 0 skips one."""

    prompt: int
    generated: int
    depth: int = 0


class Rates(NamedTuple):
    """Tokens a second. None for what was skipped."""

    prefill: float | None
    decode: float | None


def parse_rates(tests: list[dict[str, Any]]) -> Rates:
    """Reads the JSON that both `llama-bench` and `gemcut bench` write."""
    return Rates(
        prefill=next((test["avg_ts"] for test in tests if test["n_prompt"]), None),
        decode=next((test["avg_ts"] for test in tests if test["n_gen"]), None),
    )


def bench_flags(work: Work, threads: int) -> list[object]:
    depth = ["-d", work.depth] if work.depth else []
    return ["-p", work.prompt, "-n", work.generated, *depth, "-t", threads, "-r", 1, "-o", "json"]


def warm_up_flags(work: Work) -> list[str]:
    """A warm-up is one token before a decode, but a whole prefill before a prefill, which would double its time."""
    return ["--no-warmup"] if work.prompt else []


class Gemcut:
    def __init__(self, program: Path, artifact: Path, threads: int, name: str = OURS):
        self.program, self.artifact, self.threads, self.name = program, artifact, threads, name
        self.private_bytes: list[int] = []  # Of each run of `bench`, less its keys and values.

    def compile_command(self, model: Path, cpu: str) -> list[object]:
        return [self.program.with_name("gemcut-compile"), model, "-o", self.artifact, "--cpu", cpu]

    def bench(self, work: Work, sequences: int = 1) -> list[dict[str, Any]]:
        flags = [*bench_flags(work, self.threads), *warm_up_flags(work), "--sequences", sequences]
        result = run([self.program, "bench", self.artifact, *flags])
        tests: list[dict[str, Any]] = json.loads(result.stdout)
        # The first test is the prefill, if there is one, and that has the largest buffers.
        cache = tests[0]["kv_global_bytes"] + tests[0]["kv_sliding_bytes"]
        self.private_bytes.append(result.private_bytes - cache)
        return tests

    def rates(self, work: Work) -> Rates:
        return parse_rates(self.bench(work))

    def first_token(self) -> tuple[float, int]:
        """The seconds until the first byte of a reply, and the tokens of its prompt."""
        flags = ["--raw", "--max-tokens", 1, "--stats", "--threads", self.threads]
        result = run([self.program, "run", self.artifact, FIRST_TOKEN_PROMPT, *flags], awaited=b"")
        (tokens,) = re.findall(r"\[prompt: (\d+) tokens", result.stderr)
        return result.seconds, int(tokens)


@dataclass(frozen=True)
class LlamaCpp:
    """One setting of llama.cpp."""

    program: Path
    model: Path
    threads: int
    flash: int
    repack: int | None = None  # None for the program's own choice.

    @property
    def attention(self) -> str:
        """Settings with the same attention slow down equally as the context grows."""
        return f"llama.cpp -fa {self.flash}"

    @property
    def name(self) -> str:
        return " ".join([self.attention, *self.repack_flags()])

    def repack_flags(self) -> list[str]:
        return [] if self.repack is None else ["--repack", str(self.repack)]

    def command(self, work: Work) -> list[object]:
        setting = ["-fa", self.flash, *self.repack_flags()]
        return [self.program, "-m", self.model, *setting, *bench_flags(work, self.threads)]

    def cold_flags(self) -> list[str]:
        return ["--no-warmup"]

    def rates(self, work: Work) -> Rates:
        return parse_rates(json.loads(run([*self.command(work), *warm_up_flags(work)]).stdout))

    def first_token(self, prompt_tokens: int, patience: float) -> float:
        """The seconds until a prefill's result is printed, which is before the model is freed."""
        return run([*self.command(Work(prompt_tokens, 0)), *self.cold_flags()], b'"avg_ts"', patience).seconds


@dataclass(frozen=True)
class IkLlamaCpp(LlamaCpp):
    """One setting of ik_llama.cpp. Its warm-up is always one token, so it keeps it."""

    sweep_program: Path | None = None

    @property
    def attention(self) -> str:
        return f"ik_llama.cpp -fa {self.flash}"

    def repack_flags(self) -> list[str]:
        return ["-rtr", str(self.repack)]

    def cold_flags(self) -> list[str]:
        return ["-w", "0"]

    def rates(self, work: Work) -> Rates:
        return self.deep_rates(work) if work.depth else parse_rates(json.loads(run(self.command(work)).stdout))

    def deep_rates(self, work: Work) -> Rates:
        """Its llama-bench cannot time a prefill at a depth. llama-sweep-bench fills the context a batch at a time,
        and at every stride times a decode and then the next batch."""
        flags = ["-m", self.model, "-t", self.threads, "-fa", self.flash, *(["-rtr"] if self.repack else [])]
        flags += ["-c", work.depth + work.prompt, "-b", work.prompt, "-ub", work.prompt, "-n", work.generated]
        result = run(
            [self.sweep_program, *flags, "--sweep-stride", work.depth // work.prompt, "--output-format", "jsonl"]
        )
        rows = [json.loads(row) for row in re.findall(r'\{"n_kv_max".*\}', result.stdout + result.stderr)]
        for row in rows:
            if (row["n_kv"], row["pp"], row["tg"]) == (work.depth, work.prompt, work.generated):
                return Rates(row["speed_pp"], row["speed_tg"])
        raise SystemExit(
            f"compare.py: {self.sweep_program} timed nothing at {work.depth}; use a build with --sweep-stride"
        )


@dataclass(frozen=True)
class Peers:
    llama_bench: Path | None
    ik_llama_bench: Path | None
    ik_sweep_bench: Path | None
    threads: int

    def for_rates(self, model: Path) -> list[LlamaCpp]:
        settings: list[LlamaCpp] = []
        if self.llama_bench:
            settings += [LlamaCpp(self.llama_bench, model, self.threads, flash) for flash in (1, 0)]
        if self.ik_llama_bench:
            for flash, repack in itertools.product((1, 0), repeat=2):
                settings.append(
                    IkLlamaCpp(self.ik_llama_bench, model, self.threads, flash, repack, self.ik_sweep_bench)
                )
        return settings

    def for_first_token(self, model: Path) -> list[LlamaCpp]:
        """Repacking delays the first token, so llama.cpp also runs without it where it can, and those go first."""
        settings = self.for_rates(model)
        if self.llama_bench:
            usage = subprocess.run([self.llama_bench, "--help"], capture_output=True, check=False).stdout
            if b"--repack" in usage:
                settings[:0] = [LlamaCpp(self.llama_bench, model, self.threads, flash, repack=0) for flash in (1, 0)]
        return sorted(settings, key=lambda setting: setting.repack != 0)
