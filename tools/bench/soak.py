#!/usr/bin/env python3
"""Starts `gemcut serve`, and keeps many clients on it that ask, hang up and send nonsense.

It fails unless each request gets the answer that it got alone or a clear error, no page is left in use, and the
server's memory stays flat. It needs Linux and a chat model.
"""

import argparse
import json
import random
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from process import private_bytes
from server_process import Json, Refusal, Server

ROUTE = "/v1/chat/completions"
MOST_GROWTH = 1.05  # From the second third of the run to the last. The pools fill in the first.
TOPICS = ["rain", "bread", "trains", "owls", "chess", "tides", "glass", "bees"]
NONSENSE = [
    b"",
    b'{"messages": [',
    b"\xff\xfe\x00",
    b"[" * 100_000,
    b'{"messages": [{"role": "king", "content": "Hi"}]}',
    b'{"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}',
    b'{"messages": [{"role": "user", "content": "Hi"}], "temperature": "hot"}',
    b'{"messages": [{"role": "user", "content": "Hi"}], "json_schema": {"not": {}}}',
    json.dumps({"messages": [{"role": "user", "content": "far too long " * 5000}]}).encode(),
]


def question(seed: int) -> Json:
    chance = random.Random(seed)
    system = f"You know much about {chance.choice(TOPICS[:3])}. " * chance.choice([1, 20])
    asked = f"Tell me about {' and '.join(chance.choices(TOPICS, k=chance.randint(1, 30)))}."
    body: Json = {"messages": [{"role": "system", "content": system}, {"role": "user", "content": asked}]}
    body |= {"max_tokens": chance.choice([4, 24, 150]), "temperature": chance.choice([0, 0.8]), "seed": seed}
    return body | ({"response_format": {"type": "json_object"}} if seed % 8 == 0 else {"logprobs": True})


def gist(choices: list[Json]) -> tuple[str, list[float]]:
    """The text and the logprobs of a whole reply, or of its chunks."""
    text = "".join((choice.get("message") or choice["delta"]).get("content") or "" for choice in choices)
    return text, [
        token["logprob"] for choice in choices for token in (choice["logprobs"] or {"content": []})["content"]
    ]


def act(server: Server, chance: random.Random, answers: list[tuple[str, list[float]]]) -> str:
    """Makes one request, and names the outcome."""
    seed = chance.randrange(len(answers))
    kind = chance.choice(["ask", "ask", "stream", "stream", "leave a stream", "leave at once", "nonsense"])
    if kind == "leave at once":
        with closing(server.connect()) as connection:
            body = json.dumps(question(seed)).encode()
            connection.request("POST", ROUTE, body[: chance.choice([20, None])], {"Content-Length": str(len(body))})
        return "hung up"
    try:
        if kind == "leave a stream":
            next(server.stream(ROUTE, question(seed)))
            return "hung up"
        if kind == "stream":
            choices = [chunk["choices"][0] for chunk in server.stream(ROUTE, question(seed))]
        else:
            choices = server.post(ROUTE, chance.choice(NONSENSE) if kind == "nonsense" else question(seed))["choices"]
    except Refusal as refusal:
        if refusal.status == 429:
            time.sleep(1)
        is_due = refusal.status in ((400, 429) if kind == "nonsense" else (429,)) and "; " in refusal.message
        return f"refused with {refusal.status}" if is_due else f"WRONG: {refusal.message}"
    return "answered rightly" if gist(choices) == answers[seed] else f"WRONG: the answer to question {seed}"


def soak(server: Server, options: argparse.Namespace) -> bool:
    answers = [gist(server.post(ROUTE, question(seed))["choices"]) for seed in range(options.questions)]
    deadline = time.monotonic() + options.seconds

    def client(number: int) -> Counter[str]:
        chance, outcomes = random.Random(number), Counter[str]()
        while time.monotonic() < deadline:
            outcomes[act(server, chance, answers)] += 1
        return outcomes

    thirds = [0, 0, 0]
    with ThreadPoolExecutor(options.clients) as clients:
        counts = clients.map(client, range(options.clients))
        while (left := deadline - time.monotonic()) > 0:
            third = int(3 * (1 - left / options.seconds))
            thirds[third] = max(thirds[third], private_bytes(server.process.pid))
            time.sleep(0.1)
        outcomes = sum(counts, Counter[str]())
    server.wait_for(lambda: server.metric("replies_running") + server.metric("replies_waiting") == 0)
    leaked = server.metric("kv_pages", '"used"')
    for outcome, count in sorted(outcomes.items()):
        print(f"{outcome}: {count}")
    for name in ("replies_set_aside", "prompt_tokens", "cached_tokens", "reply_tokens", "guessed_tokens"):
        print(f"{name.replace('_', ' ')}: {server.metric(name + '_total'):.0f}")
    print(f"pages left in use: {leaked:.0f}")
    print("most private memory in each third:", ", ".join(f"{most / 1e6:.1f} MB" for most in thirds))
    is_right = not any(outcome.startswith("WRONG") for outcome in outcomes)
    return is_right and leaked == 0 and thirds[2] <= MOST_GROWTH * thirds[1] and server.stop() == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="anything that `gemcut serve` takes; flags that are not below go to that too")
    parser.add_argument("--gemcut", type=Path, default=Path(__file__).resolve().parents[2] / "build/bin/gemcut")
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--questions", type=int, default=64)
    options, flags = parser.parse_known_args()
    with Server([options.gemcut, "serve", options.model, "--device", "cpu", *flags]) as server:
        if not soak(server, options):
            sys.exit(f"soak.py: the server failed; its log ends: {server.log()[-1000:]}")


if __name__ == "__main__":
    main()
