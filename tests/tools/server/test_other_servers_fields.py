"""Each field of OpenAI, llama-server and vLLM that changes the answer is honoured, or refused by name."""

import json

import numpy as np
import pytest
from served import CHAT, HELLO, TEXT, cached, complete, ids, refusal, said, serving
from talker import TOKENS, UNSPOKEN, encode, read_logits, write_talker

# A value that asks for something, and one that clients send by default.
REFUSED = {
    "images": (["AAAA"], []),
    "multi_modal_data": ({"image": "AAAA"}, {}),
    "mm_processor_kwargs": ({"do_pan_and_scan": True}, {}),
    "modalities": (["text", "audio"], ["text"]),
    "verbosity": ("low", "medium"),
    "web_search_options": ({}, None),
    "best_of": (2, 1),
    "typical_p": (0.5, 1.0),
    "mirostat": (2, 0),
    "top_n_sigma": (1, -1.0),
    "dry_multiplier": (0.8, 0.0),
    "xtc_probability": (0.5, 0),
    "dynatemp_range": (0.5, 0),
    "n_probs": (3, 0),
    "lora": ([{"id": 0, "scale": 1}], []),
    "samplers": (["temperature"], "edskypmxt"),
    "reasoning_format": ("none", "auto"),
    "use_beam_search": (True, False),
    "bad_words": (["a"], []),
    "allowed_token_ids": ([5], None),
    "prompt_logprobs": (0, None),
    "skip_special_tokens": (False, True),
    "thinking_token_budget": (0, -1),
    "truncate_prompt_tokens": (-1, None),
    "extra_body": ({"top_k": 1}, {}),
}


@pytest.mark.parametrize(("route", "body"), [(CHAT, HELLO), (TEXT, {"prompt": "abc", "temperature": 0})])
def test_what_is_not_honoured_is_refused_unless_it_is_neutral(server, route, body):
    for name, (asking, _) in REFUSED.items():
        error = refusal(server, route, body | {name: asking})
        assert error["param"] == name and error["message"].startswith(name)
    neutral = {name: value for name, (_, value) in REFUSED.items()} | {"mirostat_tau": 5, "store": True}
    assert server.post(route, body | neutral)["choices"] == server.post(route, body)["choices"]


def test_each_of_openais_fields_is_read_or_leaves_the_answer_alone(server, shared_data):
    schemas = json.loads((shared_data / "api/openapi.json").read_text())["components"]["schemas"]

    def fields(schema):
        if "$ref" in schema:
            return fields(schemas[schema["$ref"].rpartition("/")[2]])
        return set(schema.get("properties", ())).union(*map(fields, schema.get("allOf", ())))

    idle = {"model", "user", "metadata", "store", "service_tier", "safety_identifier", "prediction"}
    for route, name, body in [
        (CHAT, "CreateChatCompletionRequest", {"messages": HELLO["messages"]}),
        (TEXT, "CreateCompletionRequest", {"prompt": "a"}),
    ]:
        for field in fields(schemas[name]) - idle:
            if not field.startswith("prompt_cache_"):
                assert refusal(server, route, body | {field: -1000.5})["param"] == field


def penalised(logits, seen, penalty):
    """The choice of transformers' RepetitionPenaltyLogitsProcessor and greedy search."""
    logits = logits.copy()
    logits[seen] = np.where(logits[seen] > 0, logits[seen] / penalty, logits[seen] * penalty)
    logits[UNSPOKEN] = -np.inf
    return TOKENS[logits.argmax()]


def test_repetition_penalty_covers_the_whole_text(server, gemcut, talker, scratch):
    prompt, whole, windowed = encode("ab" * 40), "", ""
    while whole == windowed:  # Until the favourite is among the tokens before the window.
        prompt = encode(whole) + prompt
        logits = read_logits(gemcut, talker, prompt, scratch)[-1]
        whole, windowed = penalised(logits, prompt, 5), penalised(logits, prompt[-64:], 5)
        assert len(prompt) < 100
    assert said(complete(server, prompt, max_tokens=1, repetition_penalty=5, repeat_penalty=1))["text"] == whole
    assert said(complete(server, prompt, max_tokens=1, repetition_penalty=1, repeat_penalty=5))["text"] == windowed
    assert (
        refusal(server, CHAT, HELLO | {"repetition_penalty": 2, "repeat_penalty": 3})["param"] == "repetition_penalty"
    )
    with serving(gemcut, write_talker(scratch / "own", repetition_penalty=5)) as own:
        assert said(complete(own, prompt, max_tokens=1))["text"] == whole


def test_stop_token_ids_and_min_tokens_say_where_a_reply_ends(server):
    def text(**fields):
        return said(complete(server, "abc", temperature=2, seed=1, max_tokens=30, **fields))["text"]

    whole = text()
    letter = whole[10]
    first = whole.index(letter)
    for stop in ({"stop_token_ids": encode(letter)}, {"stop": letter}):
        assert text(**stop) == text(**stop, ignore_eos=True) == whole[:first]
        assert text(**stop, include_stop_str_in_output=True) == whole[: first + 1]
        assert len(text(**stop, min_tokens=20)) >= 19
    (x,) = encode("x")
    assert len(text(stop_token_ids=[x], logit_bias={x: 100}, min_tokens=7)) == 7
    assert text(do_sample=False) == said(complete(server, "abc", max_tokens=30))["text"]
    assert refusal(server, CHAT, HELLO | {"stop_token_ids": [96]})["param"] == "stop_token_ids[0]"


def test_max_tokens_0_reads_the_prompt_and_says_nothing(server):
    answer = server.post(TEXT, {"prompt": "no reply", "max_tokens": 0, "echo": True})
    assert said(answer) == {"text": "no reply", "logprobs": None, "finish_reason": "length"}
    assert answer["usage"]["completion_tokens"] == 0
    assert cached(complete(server, "no reply?")) == answer["usage"]["prompt_tokens"]


def test_with_include_usage_every_other_chunk_has_null(server):
    *others, last = server.stream(CHAT, HELLO | {"stream_options": {"include_usage": True}})
    assert {chunk["usage"] for chunk in others} == {None} and last["usage"]["completion_tokens"] == 8
    assert not any("usage" in chunk for chunk in server.stream(CHAT, HELLO))


def test_a_cache_salt_divides_the_cache(server):
    salts = [None, "a", "b", "a", "b", None]
    assert [cached(complete(server, ids(77, 50), cache_salt=salt)) for salt in salts] == [0, 0, 0, 49, 49, 49]


def test_tokenize_takes_or_refuses_vllms_names(server):
    assert len(server.post("/tokenize", {"content": "a", "add_special_tokens": True})["tokens"]) == 2
    assert "content" in refusal(server, "/tokenize", {"prompt": "a"})["message"]
