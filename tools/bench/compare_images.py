#!/usr/bin/env python3
"""Measures how soon the first token follows an image, in `gemcut serve` beside llama-server, and prints a table.

The servers take turns, and each request has a new image. A figure is the median of the rounds. llama-server's is the
better with and without flash attention, of which the slower runs only in the first round.
"""

import argparse
import base64
import itertools
import random
import statistics
import struct
import sys
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from server_process import Json, Server

ROUTE = "/v1/chat/completions"


def noise_png(width: int, height: int, seed: int) -> bytes:
    def chunk(kind: bytes, content: bytes) -> bytes:
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    noise = random.Random(seed)
    lines = b"".join(b"\0" + noise.randbytes(3 * width) for _ in range(height))
    start = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + start + chunk(b"IDAT", zlib.compress(lines)) + chunk(b"IEND", b"")


def chat(content: object, reply: int) -> Json:
    return {"messages": [{"role": "user", "content": content}], "max_tokens": reply, "ignore_eos": True}


def about_an_image(size: list[int], seed: int) -> Json:
    url = "data:image/png;base64," + base64.b64encode(noise_png(size[0], size[1], seed)).decode()
    return chat([{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": "What is this?"}], 1)


def first_token(server: Server, body: Json) -> tuple[float, int]:
    """The seconds, and the prompt's tokens."""
    start = time.perf_counter()
    answer = server.post(ROUTE, body)
    return time.perf_counter() - start, answer["usage"]["prompt_tokens"]


def longest_pause(server: Server, body: Json) -> float:
    """Between two chunks of another reply, until the image is answered."""
    chunks = server.stream(ROUTE, chat("Count.", 4000) | {"logprobs": True})  # With those, every token is a chunk.
    list(itertools.islice(chunks, 3))
    with ThreadPoolExecutor(1) as client:
        answer, times = client.submit(first_token, server, body), [time.perf_counter()]
        for _ in chunks:
            times.append(time.perf_counter())
            if answer.done():
                break
        answer.result()
    return max(later - earlier for earlier, later in itertools.pairwise(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a GGUF file")
    parser.add_argument("mmproj", type=Path)
    parser.add_argument("--llama-server", type=Path, required=True)
    parser.add_argument("--gemcut", type=Path, default=Path(__file__).resolve().parents[2] / "build/bin/gemcut")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--size", type=int, nargs=2, default=[1024, 768], metavar=("WIDTH", "HEIGHT"))
    parser.add_argument("--rounds", type=int, choices=range(1, 100), default=3, metavar="N")
    parser.add_argument("--pause", action="store_true", help="also time gemcut's other replies meanwhile")
    options = parser.parse_args()

    common = ["--mmproj", options.mmproj, "--threads", options.threads, "-c", 8192]
    peer = [options.llama_server, "-m", options.model, *common, "--cache-ram", 0, "--no-warmup", "-fa"]
    commands = [[options.gemcut, "serve", options.model, "--device", "cpu", *common], [*peer, "on"], [*peer, "off"]]
    with ExitStack() as stack:
        servers = [stack.enter_context(Server(command)) for command in commands]
        for server in servers:
            first_token(server, chat("Hello", 1))
        runs: dict[Server, list[tuple[float, int]]] = {server: [] for server in servers}
        for seed in range(options.rounds):
            for server, samples in runs.items():
                samples.append(first_token(server, about_an_image(options.size, seed)))
                print(f"  {commands[servers.index(server)][-2:]}: {samples[-1]}", file=sys.stderr)
            if seed == 0:
                del runs[max(servers[1:], key=lambda server: runs[server][0])]
        (own, own_tokens), (best, tokens) = (statistics.median_low(samples) for samples in runs.values())
        print("| gemcut | Its tokens | llama-server | Its tokens | Sooner by |", f"|{' --- |' * 5}", sep="\n")
        print(f"| {own:.3g} s | {own_tokens} | {best:.3g} s | {tokens} | {best / own:.2f}x |")
        if options.pause:
            pause = longest_pause(servers[0], about_an_image(options.size, options.rounds))
            print(f"\nThe longest pause in another of gemcut's replies is {pause:.2f} s.")


if __name__ == "__main__":
    main()
