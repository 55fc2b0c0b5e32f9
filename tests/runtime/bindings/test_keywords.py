"""Python's list of a chat's keywords, held to what the server reads."""

import json
import re
from pathlib import Path

import numpy as np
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


def test_the_server_judges_the_fields_that_it_does_not_support(talker):
    table = (SERVICE / "unsupported_fields.cc").read_text().partition("kOfEmbedding")[0]
    assert {"typical_p", "mirostat"} < set(re.findall(r'^ +{"([a-z_]+)"', table, re.MULTILINE)) <= CHAT_FIELDS
    with package.load(talker, context_size=64) as model:
        assert model.chat("Hi", max_tokens=1, typical_p=1).usage.reply_tokens == 1
        with pytest.raises(package.Error, match="typical_p is not supported"):
            model.chat("Hi", typical_p=0.5)


def test_numpy_values_count_as_their_numbers_and_other_objects_are_named(talker):
    with package.load(talker, context_size=64) as model:
        plain = model.chat("Hi", max_tokens=8, seed=3, temperature=0.5, logit_bias={20: 2}, stop_token_ids=[9]).text
        numpys = {"max_tokens": np.int64(8), "seed": np.uint8(3), "temperature": np.float32(0.5)}
        numpys |= {"logit_bias": {np.int32(20): np.float16(2)}, "stop_token_ids": np.array([9])}
        assert model.chat("Hi", **numpys).text == plain
        with pytest.raises(TypeError, match=r"stop\[1\] is of type bytes"):
            model.chat("Hi", stop=["a", b"b"])
        with pytest.raises(ValueError, match="top_p is nan"):
            model.chat("Hi", top_p=np.float32("nan"))


def test_a_reply_is_one_choice(talker):
    with package.load(talker, context_size=64) as model:
        with pytest.raises(ValueError, match="n is 2"):
            model.chat("Hi", n=2)
        assert model.chat("Hi", n=1, max_tokens=3).usage.reply_tokens == 3
