"""Python's list of a chat's keywords, held to what the server reads."""

import json
import re
from pathlib import Path

import pytest

import gemcut as package
from gemcut._keywords import CHAT_FIELDS, HONOURED_FIELDS

SERVICE = Path(__file__).parents[3] / "runtime/service"
HI = {"messages": [{"role": "user", "content": "Hi"}], "stop": list("abcdefghijklmnopqrstuvwxyz")}


def is_read(model, name):
    """No field takes this value, so the server says so of each that it reads."""
    with model.respond("POST", "/chat/completions", json.dumps(HI | {name: [[[-1.5]]]}).encode()) as response:
        return response.wait()[0] == 400 and b"is not supported" not in response.read()


def test_an_unknown_keyword_raises_and_names_the_nearest(talker):
    with package.load(talker) as model:
        with pytest.raises(TypeError, match="'temprature'; did you mean 'temperature'"):
            model.chat("Hi", temprature=0)
        assert model.chat("Hi", max_tokens=1, model="any", user="me").usage.reply_tokens == 1


def test_the_keywords_are_the_fields_that_the_server_reads(talker):
    words = {word for file in SERVICE.glob("*.cc") for word in re.findall(r'"([a-z_]+)"', file.read_text())}
    with package.load(talker, context_size=64) as model:
        read = {name for name in words | CHAT_FIELDS if is_read(model, name)}
    assert set(HONOURED_FIELDS.split()) <= read <= CHAT_FIELDS | {"messages"}
