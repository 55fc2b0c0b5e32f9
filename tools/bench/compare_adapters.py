#!/usr/bin/env python3
"""Measures what several LoRA adapters in one batch cost `gemcut serve` and llama-server, and prints a table.

The clients use the adapters in turn. A figure is the median of the rounds, in tokens of replies a second.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from compare_server import first_token_seconds, parser_for_servers, request
from random_adapters import write_adapters
from server_process import Json, Server

Choice = Callable[[int], Json]  # The fields that give a client its adapter.


def rate(server: Server, choose: Choice, number: int, options: argparse.Namespace) -> float:
    """Each round has prompts of its own, so that no server has cached them."""
    seeds = range(number * options.clients, (number + 1) * options.clients)
    bodies = [request(seed, options.p, options.n) | choose(seed % options.adapters) for seed in seeds]
    with ThreadPoolExecutor(options.clients) as clients:
        list(clients.map(lambda body: first_token_seconds(server, body | request(0, 4, 2)), bodies))
        start = time.perf_counter()
        list(clients.map(lambda body: first_token_seconds(server, body), bodies))
        tokens_a_second: float = len(bodies) * options.n / (time.perf_counter() - start)
    return tokens_a_second


def measure(
    command: list[object], adapters: list[object], choose: Choice, rounds: int, options: argparse.Namespace
) -> list[float]:
    """The medians of the rate without adapters, the rate with them, and their cost within a round."""
    command = [*command, "--threads", options.threads, "--parallel", options.clients]
    figures = []
    with Server(command) as plain, Server([*command, *adapters]) as adapted:
        for number in range(rounds):
            without, with_them = rate(plain, lambda _: {}, number, options), rate(adapted, choose, number, options)
            print(f"  {command[0]}: {without:.1f} and {with_them:.1f}", file=sys.stderr)
            figures.append((without, with_them, 1 - with_them / without))
    return [statistics.median(column) for column in zip(*figures, strict=True)]


def main() -> None:
    parser = parser_for_servers(__doc__)
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--adapters", type=int, default=4)
    parser.add_argument("--rank", type=int, default=16)
    parser.add_argument("-p", type=int, default=256, help="tokens in a prompt")
    parser.add_argument("-n", type=int, default=128, help="tokens in a reply")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--peer-rounds", type=int, default=3)
    options = parser.parse_args()

    context = options.p + options.n + 64
    ours = [
        options.gemcut,
        "serve",
        options.model,
        "--device",
        "cpu",
        "-c",
        context,
        "--no-prefix-cache",
        "--no-speculation",
    ]
    peer = [options.llama_server, "-m", options.model, "-c", context * options.clients, "--cache-ram", 0]
    with tempfile.TemporaryDirectory() as folder:
        paths = write_adapters(options.gemcut, options.model, Path(folder), options.adapters, options.rank)
        named: list[object] = [f"--lora={number}={path}" for number, path in enumerate(paths)]
        own_plain, own, own_cost = measure(ours, named, lambda n: {"model": str(n)}, options.rounds, options)
        listed: list[object] = ["--lora", ",".join(map(str, paths))]
        peer_plain, peers, peer_cost = measure(
            peer, listed, lambda n: {"lora": [{"id": n, "scale": 1}]}, options.peer_rounds, options
        )
    print("| Tokens per second | gemcut | llama-server | Ratio |", f"|{' --- |' * 4}", sep="\n")
    print(f"| No adapter | {own_plain:.3g} | {peer_plain:.3g} | {own_plain / peer_plain:.2f} |")
    print(f"| {options.adapters} adapters | {own:.3g} | {peers:.3g} | {own / peers:.2f} |")
    print(f"| Their cost | {own_cost:.0%} | {peer_cost:.0%} | |")


if __name__ == "__main__":
    main()
