#!/usr/bin/env python3
"""Starts `gemcut serve`, and keeps many clients on it that ask through every API, hang up and send nonsense.

The server has a chat model with LoRA adapters and a prefix cache on disk, an encoder and a reranker. It fails unless
each request gets the answer that it got alone or a clear error, no page is left in use, models were evicted, and the
server's memory stays flat. It needs Linux.
"""

import argparse
import json
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from process import private_bytes
from random_adapters import write_adapters
from server_process import Json, Refusal, Server
from soak_requests import CHAT, OTHER_APIS, encoder_requests, gist, question

MOST_GROWTH = 1.05  # From the second third of the run to the last. The pools fill in the first.
ENCODER_SHARE = 0.02  # Of the requests. Each may evict the chat model.
NONSENSE = [
    b"",
    b'{"model": "chat", "messages": [',
    b"\xff\xfe\x00",
    b"[" * 100_000,
    b'{"model": "chat", "messages": [{"role": "king", "content": "Hi"}]}',
    b'{"model": "chat", "messages": [{"role": "user", "content": [{"type": "image_url"}]}]}',
    b'{"model": "chat", "messages": [{"role": "user", "content": "Hi"}], "temperature": "hot"}',
    b'{"model": "chat", "messages": [{"role": "user", "content": "Hi"}], "json_schema": {"not": {}}}',
    json.dumps({"model": "chat", "messages": [{"role": "user", "content": "far too long " * 5000}]}).encode(),
]
COUNTERS = "replies_set_aside prompt_tokens cached_tokens restored_tokens reply_tokens guessed_tokens model_evictions"


class Examiner:
    """Knows what each request gets alone."""

    def __init__(self, server: Server, questions: list[Json], others: list[tuple[str, Json]]):
        self.server, self.questions, self.others = server, questions, others
        self.answers = [gist(server.post(CHAT, body)["choices"]) for body in questions]
        self.other_answers = [self.ask_encoder(number) for number in range(len(others))]

    def ask_encoder(self, number: int) -> Json:
        return self.server.post(*self.others[number]) | {"id": ""}

    def is_answered_rightly(self, kind: str, number: int, chance: random.Random) -> bool:
        body, answer = self.questions[number], self.answers[number]
        if kind == "encoder":
            return self.ask_encoder(number % len(self.others)) == self.other_answers[number % len(self.others)]
        if kind == "stream":
            return gist([chunk["choices"][0] for chunk in self.server.stream(CHAT, body)]) == answer
        if kind != "another API":
            return (
                gist(self.server.post(CHAT, chance.choice(NONSENSE) if kind == "nonsense" else body)["choices"])
                == answer
            )
        api = chance.choice(OTHER_APIS)
        translated = api.body(body) | {"model": body["model"], "stream": True}
        response, text = self.server.fetch(api.route, json.dumps(translated).encode())
        if response.status != 200:
            raise Refusal(response.status, json.loads(text))
        return api.streamed_text(text) == answer[0]

    def act(self, chance: random.Random) -> str:
        """Makes one request, and names the outcome."""
        number = chance.randrange(len(self.questions))
        kind = chance.choice(
            ["ask", "stream", "another API", "another API", "leave a stream", "leave at once", "nonsense"]
        )
        kind = "encoder" if chance.random() < ENCODER_SHARE else kind
        if kind == "leave at once":
            with closing(self.server.connect()) as connection:
                body = json.dumps(self.questions[number]).encode()
                connection.request("POST", CHAT, body[: chance.choice([20, None])], {"Content-Length": str(len(body))})
            return "hung up"
        try:
            if kind == "leave a stream":
                next(self.server.stream(CHAT, self.questions[number]))
                return "hung up"
            is_right = self.is_answered_rightly(kind, number, chance)
        except Refusal as refusal:
            if refusal.status == 429:
                time.sleep(1)
            is_due = refusal.status in ((400, 429) if kind == "nonsense" else (429,)) and "; " in refusal.message
            return f"refused with {refusal.status}" if is_due else f"WRONG: {refusal.message}"
        return f"answered rightly ({kind})" if is_right else f"WRONG: the answer to question {number} ({kind})"


def soak(examiner: Examiner, options: argparse.Namespace) -> bool:
    server, deadline = examiner.server, time.monotonic() + options.seconds
    evictions_before = server.metric("model_evictions_total")

    def client(number: int) -> Counter[str]:
        chance, outcomes = random.Random(number), Counter[str]()
        while time.monotonic() < deadline:
            outcomes[examiner.act(chance)] += 1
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
    for name in COUNTERS.split():
        print(f"{name.replace('_', ' ')}: {server.metric(name + '_total'):.0f}")
    print(f"pages left in use: {leaked:.0f}")
    print("most private memory in each third:", ", ".join(f"{most / 1e6:.1f} MB" for most in thirds))
    is_right = not any(outcome.startswith("WRONG") for outcome in outcomes)
    has_evicted = server.metric("model_evictions_total") > evictions_before
    return is_right and has_evicted and leaked == 0 and thirds[2] <= MOST_GROWTH * thirds[1] and server.stop() == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a checkpoint that chats; flags that are not below go to `gemcut serve`")
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2", help="a repository")
    parser.add_argument("--reranker", default="cross-encoder/ms-marco-MiniLM-L6-v2", help="a repository")
    parser.add_argument("--gemcut", type=Path, default=Path(__file__).resolve().parents[2] / "build/bin/gemcut")
    parser.add_argument("--adapters", type=int, default=10)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--questions", type=int, default=64)
    options, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        adapters = write_adapters(options.gemcut, options.model, Path(folder), options.adapters, rank=8)
        flags += ["--cache-dir", folder, "--cache-size", "100MB", *(f"--lora={path.stem}={path}" for path in adapters)]
        names = ["chat", *(path.stem for path in adapters)]
        models = [options.model, options.encoder, options.reranker]
        with Server([options.gemcut, "serve", *models, "--alias", "chat", "--device", "cpu", *flags]) as server:
            questions = [question(seed, names) for seed in range(options.questions)]
            if not soak(Examiner(server, questions, encoder_requests(options.encoder, options.reranker)), options):
                sys.exit(f"soak.py: the server failed; its log ends: {server.log()[-1000:]}")


if __name__ == "__main__":
    main()
