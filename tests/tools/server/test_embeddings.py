"""Ids and long texts at /v1/embeddings."""

import json

import pytest
from served import refusal, serving
from talker import BOS, TOKENS, encode, write_encoder

ROUTE = "/v1/embeddings"
EOS = TOKENS.index("<eos>")
LIMIT = 256


@pytest.fixture(scope="module")
def encoder(compiled, tmp_path_factory):
    return compiled(write_encoder(tmp_path_factory.mktemp("embedding") / "encoder"))


@pytest.fixture(scope="module")
def server(shared_gemcut, encoder):
    with serving(shared_gemcut, encoder) as started:
        yield started


def embed(server, texts, **fields):
    return [one["embedding"] for one in server.post(ROUTE, {"input": texts} | fields)["data"]]


def test_ids_must_be_the_encoders_own(server):
    own = server.post("/tokenize", {"content": "abc", "add_special": True})["tokens"]
    assert embed(server, own) == embed(server, [own]) == embed(server, "abc")
    for foreign in (own[1:], own[:-1], own[1:-1], [BOS], [BOS, 52650, EOS], [791, 52650], [9] * 1000):
        error = refusal(server, ROUTE, {"input": [own, foreign], "truncate": True})
        assert error["param"] == "input[1]"
        assert "another tokenizer's" in error["message"] and "check_embedding_ctx_length" in error["message"]
    assert refusal(server, ROUTE, {"input": own, "prompt_name": "query"})["param"] == "prompt_name"


def test_a_long_text_is_cut_on_request_as_the_command_line_cuts_it(server, gemcut, encoder):
    long = "abcdefg " * 40
    expected = [json.loads(line) for line in gemcut("embed", encoder, "--truncate", "a", long).stdout.splitlines()]
    for way in ({"truncate": True}, {"truncate_prompt_tokens": -1}, {"truncate_prompt_tokens": LIMIT}):
        assert embed(server, ["a", long], **way) == expected
        assert embed(server, [BOS, *encode(long), EOS], **way) == expected[1:]
    assert embed(server, long, truncate_prompt_tokens=5) == embed(server, "abc")
    error = refusal(server, ROUTE, {"input": long, "truncate": False})
    assert error["code"] == "context_length_exceeded" and "322 tokens" in error["message"]


def test_a_field_that_would_change_the_vectors_is_refused(server):
    asking = {"normalize": False, "embd_normalize": 1, "add_special_tokens": False, "embed_dtype": "float16"}
    for name, value in (asking | {"truncation_side": "left", "truncate_prompt_tokens": 2}).items():
        assert refusal(server, ROUTE, {"input": "a", name: value})["param"] == name
    assert embed(server, "a", normalize=True, embd_normalize=2, add_special_tokens=True) == embed(server, "a")
