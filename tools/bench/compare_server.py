#!/usr/bin/env python3
"""Measures `gemcut serve` beside llama-server under several clients, and prints a table.

The servers take turns, with speculation and prefix caching off. A figure is the median of the rounds, and
llama-server's is the better with and without flash attention.
"""

import argparse
import itertools
import random
import statistics
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass
from pathlib import Path

from server_process import Json, Server

ROUTE = "/v1/completions"


@dataclass(frozen=True)
class Figures:
    rate: float  # Tokens of replies a second, in total.
    first_token: float  # Seconds, at the 95th percentile.
    pause: float  # The most seconds between two chunks of a stream, while a long prompt is read.
    long_prompt: float  # Seconds to its first token.


def request(seed: int, prompt: int, reply: int) -> Json:
    sampling = {"temperature": 0.8, "top_k": 40, "top_p": 0.95, "min_p": 0, "seed": seed}
    ids = random.Random(seed).choices(range(1000, 30_000), k=prompt)
    return sampling | {"prompt": ids, "max_tokens": reply, "ignore_eos": True, "cache_prompt": False}


def first_token_seconds(server: Server, body: Json) -> float:
    """Reads the whole reply, and checks its length."""
    start = time.perf_counter()
    chunks = server.stream(ROUTE, body | {"stream_options": {"include_usage": True}})
    next(chunks)
    seconds = time.perf_counter() - start
    usage = list(chunks)[-1]["usage"]
    if (usage["prompt_tokens"], usage["completion_tokens"]) != (len(body["prompt"]), body["max_tokens"]):
        sys.exit(f"compare_server.py: a server did other work than it was asked for: {usage}")
    return seconds


def under_load(server: Server, options: argparse.Namespace) -> tuple[float, float]:
    """Each client sends its next request as soon as it has a reply."""
    bodies = [request(seed, options.p, options.n) for seed in range(options.clients * options.requests)]
    start = time.perf_counter()
    with ThreadPoolExecutor(options.clients) as clients:
        waits = list(clients.map(lambda body: first_token_seconds(server, body), bodies))
    rate = len(bodies) * options.n / (time.perf_counter() - start)
    return rate, statistics.quantiles(waits, n=20, method="inclusive")[-1]


def beside_a_long_prompt(server: Server, options: argparse.Namespace) -> tuple[float, float]:
    streaming, is_read = threading.Barrier(options.clients), threading.Event()

    def longest_pause(seed: int) -> float:
        chunks = server.stream(ROUTE, request(seed, 16, options.long))
        next(chunks)
        streaming.wait()
        times = [time.perf_counter()]
        for _ in chunks:
            times.append(time.perf_counter())
            if is_read.is_set():
                break
        return max(later - earlier for earlier, later in itertools.pairwise(times))

    with ThreadPoolExecutor(options.clients) as clients:
        pauses = clients.map(longest_pause, range(1, options.clients))
        streaming.wait()
        seconds = first_token_seconds(server, request(0, options.long, 1))
        is_read.set()
        return max(pauses), seconds


def measure(command: list[object], options: argparse.Namespace) -> Figures:
    with Server([*command, "--threads", options.threads, "--parallel", options.clients]) as server:
        first_token_seconds(server, request(0, 32, 4))
        figures = Figures(*under_load(server, options), *beside_a_long_prompt(server, options))
    print(f"  {command[0]} {command[-1]}: {figures}", file=sys.stderr)
    return figures


def parser_for_servers(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("model", type=Path, help="a GGUF file")
    parser.add_argument("--llama-server", type=Path, required=True)
    parser.add_argument("--gemcut", type=Path, default=Path(__file__).resolve().parents[2] / "build/bin/gemcut")
    parser.add_argument("--threads", type=int, default=2)
    return parser


def main() -> None:
    parser = parser_for_servers(__doc__)
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--requests", type=int, default=2, help="from each client")
    parser.add_argument("-p", type=int, default=256, help="tokens in a prompt")
    parser.add_argument("-n", type=int, default=128, help="tokens in a reply")
    parser.add_argument("--long", type=int, default=4096, help="tokens in the long prompt")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if min(options.clients, options.n) < 2 or min(options.requests, options.p, options.long, options.rounds) < 1:
        parser.error("--clients and -n must be 2 or more, and the other counts 1 or more")

    context = max(options.long, options.p + options.n) + 256
    ours = [options.gemcut, "serve", options.model, "--device", "cpu", "-c", context]
    peer = [options.llama_server, "-m", options.model, "-c", context * options.clients, "--cache-ram", 0]
    commands = [[*ours, "--no-prefix-cache", "--no-speculation"], [*peer, "-fa", "on"], [*peer, "-fa", "off"]]
    rounds = [[astuple(measure(command, options)) for command in commands] for _ in range(options.rounds)]
    print("| Figure | gemcut | llama-server | Ratio |", f"|{' --- |' * 4}", sep="\n")
    names = ["Tokens per second", "First token, 95th percentile (s)", "Longest pause (s)", "The long prompt (s)"]
    for figure, name in enumerate(names):
        own, *peers = (statistics.median(run[figure] for run in runs) for runs in zip(*rounds, strict=True))
        best = max(peers) if figure == 0 else min(peers)
        print(f"| {name} | {own:.3g} | {best:.3g} | {own / best:.2f} |")


if __name__ == "__main__":
    main()
