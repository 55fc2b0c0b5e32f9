"""What the tests of the server share: requests, and ways to read their answers."""

import json
import random
import re
from contextlib import contextmanager

import numpy as np
import pytest
from server_process import Refusal, Server
from talker import TOKENS, UNSPOKEN, write_talker

TEXT, CHAT = "/v1/completions", "/v1/chat/completions"
HELLO = {"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 8, "temperature": 0}
SPOKEN = [i for i in range(len(TOKENS)) if i not in UNSPOKEN]


@contextmanager
def serving(gemcut, model, *flags, status=0):
    """A server, which must end with this status. That is how a sanitizer's or a validator's report fails a test."""
    with Server(gemcut.command("serve", model, *flags), gemcut.env) as server:
        yield server
        assert server.stop() == status, server.log()


def write_long_talker(folder, **options):
    """With a context so long that a reply which fills it is as good as endless."""
    file = write_talker(folder, **options) / "config.json"
    config = json.loads(file.read_text())
    config.get("text_config", config)["max_position_embeddings"] = 32768
    file.write_text(json.dumps(config))
    return folder


def ids(seed, count):
    return random.Random(seed).choices(SPOKEN, k=count)


def complete(server, prompt, **fields):
    return server.post(TEXT, {"prompt": prompt, "temperature": 0, "logprobs": 3} | fields)


def said(answer, choice=0):
    """All of a choice that must not depend on anything but its request."""
    return {name: answer["choices"][choice][name] for name in ("text", "logprobs", "finish_reason")}


def cached(answer):
    return answer["usage"]["prompt_tokens_details"]["cached_tokens"]


def refusal(server, route, body, status=400):
    """The error, which has a cause and a remedy."""
    with pytest.raises(Refusal) as raised:
        server.post(route, body)
    assert raised.value.status == status and "; " in raised.value.message, raised.value
    return raised.value.body["error"]


def least_memory(gemcut, model, *flags):
    """The bytes that one context needs."""
    error = gemcut.error("serve", model, "--port", 0, "--kv-memory", "1K", *flags)
    number, unit = re.search(r"needs ([\d.]+) ([kKM])", error).groups()
    return int(float(number) * (1 << 20 if unit == "M" else 1 << 10))


def log_softmax(logits):
    shifted = logits.astype(np.float64) - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
