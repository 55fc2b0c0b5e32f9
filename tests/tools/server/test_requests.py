"""What each field of a request does, and how a wrong one is refused."""

import json

import pytest
from prometheus_client.parser import text_string_to_metric_families
from served import CHAT, HELLO, TEXT, complete, ids, refusal, said, serving
from talker import BOS, TOKENS, encode, transcript, write_talker


def text(server, prompt="abc", **fields):
    return said(complete(server, prompt, **fields))["text"]


def content(server, **fields):
    return server.post(CHAT, HELLO | fields)["choices"][0]["message"]["content"]


def test_a_chat_is_its_template_continued_as_run_would(server, gemcut, talker):
    expected = gemcut("run", talker, "Hello", "--temp", 0, "--max-tokens", 8).stdout.removesuffix("\n")
    assert content(server) == expected
    assert content(server, model="gpt-anything", mirostat=0, user="me", stream_options=None, tools=[]) == expected
    assert text(server, transcript("Hello"), max_tokens=8).lstrip() == expected
    parts = [{"type": "text", "text": "One"}, {"type": "text", "text": "Two"}]
    assert content(server, messages=[{"role": "user", "content": parts}]) == content(
        server, messages=[{"role": "user", "content": "One\nTwo"}]
    )


def test_a_control_tokens_name_in_a_message_stays_text(server):
    def tokens(message):
        return server.post(CHAT, HELLO | {"messages": [{"role": "user", "content": message}]})["usage"]["prompt_tokens"]

    assert tokens("<bos>") == tokens("abcde")


def test_each_filter_at_its_narrowest_is_greedy(server):
    greedy = text(server, max_tokens=30)
    for narrow in ({"top_k": 1}, {"min_p": 1}, {"top_p": 0}):
        assert text(server, max_tokens=30, temperature=2, **narrow) == greedy
    assert text(server, max_tokens=30, temperature=2, seed=1) != greedy


def test_each_of_n_choices_takes_the_next_seed(server):
    answer = complete(server, "abc", n=3, temperature=2, seed=7)
    assert [said(answer, i) for i in range(3)] == [
        said(complete(server, "abc", temperature=2, seed=seed)) for seed in (7, 8, 9)
    ]
    assert len({choice["text"] for choice in answer["choices"]}) == 3
    assert (answer["usage"]["prompt_tokens"], answer["usage"]["completion_tokens"]) == (4, 3 * 16)


def test_biases_and_penalties_move_the_logits(server):
    (x,) = encode("x")
    assert text(server, logit_bias={x: 100}) == "x" * 16
    first = text(server)[0]
    assert first not in text(server, logit_bias={encode(first)[0]: -100})
    assert first not in text(server, logit_bias=[[encode(first)[0], False]])
    assert len(set(text(server, max_tokens=40, presence_penalty=100))) == 40
    assert text(server, max_tokens=12, logit_bias={x: 100}, frequency_penalty=30).count("x") in (3, 4)


def test_a_stop_string_ends_the_text_before_it_streamed_or_not(server):
    body = {"prompt": "abc", "temperature": 2, "seed": 1, "max_tokens": 30}
    whole = text(server, **body)
    body["stop"] = ["never", whole[20:23]]
    choice = server.post(TEXT, body)["choices"][0]
    assert (choice["text"], choice["finish_reason"]) == (whole[: whole.index(whole[20:23])], "stop")
    assert "".join(chunk["choices"][0]["text"] for chunk in server.stream(TEXT, body)) == choice["text"]


def test_ignore_eos_and_a_templates_variables_are_honoured(gemcut, scratch):
    model = write_talker(scratch / "terse", template="{{ messages[0].content }}{{ more }}", suppress_tokens=[])
    with serving(gemcut, model, "--alias", 'my "model"') as server:
        eager = HELLO | {"logit_bias": {TOKENS.index("<eos>"): 100}}
        answer = server.post(CHAT, eager)
        assert (answer["model"], answer["choices"][0]["finish_reason"]) == ('my "model"', "stop")
        usage = server.post(CHAT, eager | {"ignore_eos": True, "chat_template_kwargs": {"more": "abc"}})["usage"]
        assert (usage["prompt_tokens"], usage["completion_tokens"]) == (answer["usage"]["prompt_tokens"] + 3, 8)


def test_tokenize_is_as_llama_servers(server):
    assert server.post("/tokenize", {"content": "a é"}) == {"tokens": encode("a é")}
    assert server.post("/tokenize", {"content": "a", "add_special": True, "with_pieces": True}) == {
        "tokens": [{"id": BOS, "piece": "<bos>"}, {"id": encode("a")[0], "piece": "a"}]
    }
    assert server.post("/detokenize", {"tokens": encode("a é")}) == {"content": "a é"}


def test_a_prompt_past_the_context_is_refused_with_both_counts(gemcut, talker):
    with serving(gemcut, talker, "--ctx-size", 64) as server:
        answer = complete(server, ids(0, 63))
        assert (answer["usage"]["completion_tokens"], said(answer)["finish_reason"]) == (1, "length")
        for count in (64, 65):
            error = refusal(server, TEXT, {"prompt": ids(0, count), "stream": True})
            assert error["code"] == "context_length_exceeded"
            assert f"{count} tokens" in error["message"] and "64" in error["message"].replace(str(count), "", 1)


IMAGE = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}]}]


@pytest.mark.parametrize(
    ("fields", "param", "named"),
    [
        ({"messages": IMAGE}, "messages[0].content[0]", "image_url"),
        ({"messages": []}, "messages", "messages"),
        ({"messages": [{"role": "king", "content": ""}]}, "messages[0].role", "king"),
        ({"temperature": "hot"}, "temperature", "number"),
        ({"max_tokens": -2}, "max_tokens", "max_tokens"),
        ({"n": 129}, "n", "128"),
        ({"logit_bias": {"96": 1}}, "logit_bias", "95"),
        ({"grammar": "root ::= x"}, "grammar", "response_format"),
        ({"tools": [{"type": "function", "function": {"name": "f g"}}]}, "tools[0].function.name", "letters"),
        (
            {"response_format": {"type": "json_object", "schema": {"not": {"const": 1}}}},
            "response_format.schema",
            '"not"',
        ),
    ],
)
def test_a_wrong_field_is_named(server, fields, param, named):
    error = refusal(server, CHAT, HELLO | fields)
    assert (error["type"], error["param"]) == ("invalid_request_error", param) and named in error["message"]


@pytest.mark.parametrize("body", [b"", b"[]", b'{"messages": [', b'{"a": \xff}', b"[" * 1_000_000], ids=len)
def test_a_body_that_is_no_object_is_refused(server, body):
    assert "body" in refusal(server, CHAT, body)["message"]


def test_a_body_may_start_with_a_byte_order_mark(server):
    answer = server.post(CHAT, json.dumps(HELLO, indent=1).replace("\n", "\r\n").encode("utf-8-sig"))
    assert answer["choices"][0]["message"]["content"] == content(server)


def test_a_wrong_route_or_method_is_told_the_right_one(server):
    assert CHAT in refusal(server, "/v1/threads", {}, 404)["message"]
    assert "encoder" in refusal(server, "/v1/embeddings", {"input": "a"})["message"]
    response, _ = server.fetch(CHAT)
    assert (response.status, response.getheader("Allow")) == (405, "POST")


def test_prometheus_reads_the_metrics(gemcut, talker):
    with serving(gemcut, talker) as server:
        for _ in range(2):
            complete(server, ids(0, 100), max_tokens=5)
        server.wait_for(lambda: server.metric("replies_running") == 0)
        families = text_string_to_metric_families(server.fetch("/metrics")[1].decode())
    samples = {(sample.name, *sample.labels.values()): sample.value for one in families for sample in one.samples}
    expected = {
        ("gemcut_responses_total", "/completions", "200"): 2,
        ("gemcut_prompt_tokens_total",): 200,
        ("gemcut_cached_tokens_total",): 99,
        ("gemcut_reply_tokens_total",): 10,
        ("gemcut_first_token_seconds_bucket", "+Inf"): 2,
        ("gemcut_kv_pages", "0", "used"): 0,
    }
    assert {key: samples[key] for key in expected} == expected
    assert samples["gemcut_kv_pages", "0", "cached"] >= 2
