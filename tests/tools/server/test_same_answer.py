"""On the CPU, a reply's tokens and logprobs depend on nothing but its request."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from served import TEXT, cached, complete, ids, least_memory, log_softmax, refusal, said, serving
from talker import MODELS, UNSPOKEN, encode, write_talker
from tiny_models import TinyModel

ALONE = ("--parallel", 1, "--no-prefix-cache", "--no-speculation")
SAMPLINGS = [{}, {"temperature": 0.7, "top_k": 20, "seed": 5, "presence_penalty": 0.1}]
REPLY = 140  # More than a request is admitted with room for.

# Some share a start that ends inside a page.
PROMPTS = [ids(i % 3, 70) * (i % 2) + ids(10 + i, 3 + i) * 2 for i in range(16)]

FORMS = {
    "int8 cache": ("gemma3", "--kv", "int8"),
    "qat-prefill": ("gemma4_e2b", "--profile", "qat-prefill", "--quantize", "q8_0"),
    "assistant": ("gemma4_e2b", "--draft", MODELS / "gemma4_e2b_assistant"),
}


def each(server, sampling):
    answer = complete(server, PROMPTS, max_tokens=REPLY, **sampling)
    return [said(answer, choice) for choice in range(len(PROMPTS))]


def check_every_load(gemcut, model, *guessing):
    context = ("--ctx-size", 256)
    with serving(gemcut, model, *context, *ALONE) as server:
        expected = [each(server, sampling) for sampling in SAMPLINGS]
    assert expected[0] != expected[1] and all(len(reply["text"]) == REPLY for reply in expected[0])

    with serving(gemcut, model, *context, *guessing) as server:
        assert [each(server, sampling) for sampling in SAMPLINGS] == expected
        assert server.metric("steps_total") < server.metric("reply_tokens_total") / 8
        assert server.metric("guessed_tokens_total") > 0
        warm = complete(server, PROMPTS[-1], max_tokens=REPLY)
        assert said(warm) == expected[0][-1] and cached(warm) == len(PROMPTS[-1]) - 1

    memory = 2 * least_memory(gemcut, model, *context, "--chunk", 24)
    with serving(gemcut, model, *context, *guessing, "--chunk", 24, "--kv-memory", f"{memory >> 10}K") as server:
        for _ in range(10):  # Drafts follow the clock, so the pages do not run out in every round.
            assert [each(server, sampling) for sampling in SAMPLINGS] == expected
            if server.metric("replies_set_aside_total") > 0:
                break
        assert server.metric("replies_set_aside_total") > 0


@pytest.mark.parametrize("form", FORMS)
def test_alone_among_fifteen_warm_set_aside_and_guessed(gemcut, compiled, scratch, form):
    source, *flags = FORMS[form]
    check_every_load(gemcut, compiled(write_talker(scratch / "talker", source=MODELS / source), *flags))


def test_the_same_with_a_draft_model(gemcut, talker):
    check_every_load(gemcut, talker, "--draft", talker)


@pytest.mark.parametrize("chunk", [1, 7, 512])
def test_clients_with_their_own_settings_do_not_disturb_each_other(gemcut, talker, server, chunk):
    def ask(on, i):
        shape = {"json_schema": {"type": "string"}} if i == 3 else {}
        return said(complete(on, ids(i, 5 + 9 * i), max_tokens=60, temperature=i % 2, seed=i, **shape))

    expected = [ask(server, i) for i in range(16)]
    with serving(gemcut, talker, "--chunk", chunk, "--no-prefix-cache") as busy, ThreadPoolExecutor(16) as clients:
        for count in (2, 4, 8, 16):
            assert list(clients.map(lambda i: ask(busy, i), range(count))) == expected[:count]


def test_a_reply_has_the_logprobs_of_a_plain_run(server, talker, logits_of):
    prompt = ids(0, 90)
    reply = said(complete(server, prompt, max_tokens=50))
    tokens = encode(reply["text"])
    expected = log_softmax(logits_of(talker, prompt + tokens)[len(prompt) - 1 : -1])
    np.testing.assert_allclose(reply["logprobs"]["token_logprobs"], expected[range(50), tokens], atol=1e-5)
    for row, listed in zip(expected, reply["logprobs"]["top_logprobs"], strict=True):
        np.testing.assert_allclose(sorted(listed.values())[-3:], np.sort(row)[-3:], atol=1e-5)
    expected[:, UNSPOKEN] = -np.inf
    assert tokens == list(expected.argmax(axis=1))


def test_a_prefix_is_reused_and_right_after_the_window_has_moved_on(gemcut, talker):
    system, first, second = ids(1, 200), ids(2, 30), ids(3, 30)
    with serving(gemcut, talker, *ALONE) as fresh, serving(gemcut, talker) as server:

        def cost(prompt):
            answer = complete(server, prompt, max_tokens=100)
            assert said(answer) == said(complete(fresh, prompt, max_tokens=100))
            return len(prompt) - cached(answer), encode(said(answer)["text"])

        tokens, reply = cost(system + first)
        assert tokens == 230
        # A reply's last token has not been through the model.
        assert cost(system + first + reply + second)[0] == 1 + 30
        assert cost(system + second)[0] == 30
        assert [cost(ids(4, 700))[0] for _ in range(2)] == [700, 1]
        assert cached(complete(server, system + first, cache_prompt=False)) == 0


def test_a_request_that_overflows_spoils_no_other(gemcut, compiled, scratch):
    """Its pages are left with values that are not finite, and are then given to the next request."""
    source, poison = TinyModel("mistral"), encode("Z")[0]
    source.weights["model.embed_tokens.weight"][poison] = np.inf
    model = compiled(write_talker(scratch / "talker", source=source.save(scratch / "hot")))
    ban = {"logit_bias": [[poison, False]]}
    with serving(gemcut, model, *ALONE) as server:
        expected = said(complete(server, encode("abc"), **ban))
        assert "finite" in refusal(server, TEXT, {"prompt": [poison] * 60}, 500)["message"]
        assert said(complete(server, encode("abc"), **ban)) == expected


@pytest.mark.parametrize("form", ["int8 cache", "assistant"])
def test_an_echoed_prompt_has_the_logprobs_of_a_plain_run_under_any_load(gemcut, compiled, logits_of, scratch, form):
    source, *flags = FORMS[form]
    model = compiled(write_talker(scratch / "talker", source=MODELS / source), *flags)
    prompts, context = [ids(i, 1 + 15 * i) for i in range(12)], ("--ctx-size", 256, "--chunk", 24)
    with serving(
        gemcut, model, *context, "--kv-memory", f"{2 * least_memory(gemcut, model, *context) >> 10}K"
    ) as server:
        plain = complete(server, prompts, max_tokens=80)
        echoed = complete(server, prompts, max_tokens=80, echo=True)
        only = said(complete(server, prompts[-1], max_tokens=0, echo=True))["logprobs"]
    for choice, prompt in enumerate(prompts):
        reply, logprobs = said(plain, choice), said(echoed, choice)["logprobs"]
        assert "".join(logprobs["tokens"]) == said(echoed, choice)["text"]
        assert logprobs["token_logprobs"][0] is logprobs["top_logprobs"][0] is None
        assert logprobs["token_logprobs"][len(prompt) :] == reply["logprobs"]["token_logprobs"]
        expected = log_softmax(logits_of(model, prompt))[range(len(prompt) - 1), prompt[1:]]
        np.testing.assert_allclose(logprobs["token_logprobs"][1 : len(prompt)], expected, atol=1e-5)
    assert only == {name: values[: len(prompts[-1])] for name, values in logprobs.items()}


def test_an_echo_has_a_last_logprob_even_if_the_reply_ends_at_once(server):
    prompt = ids(0, 9)
    stop = encode(said(complete(server, prompt, max_tokens=1))["text"])
    choice = said(complete(server, prompt, max_tokens=1, echo=True, stop_token_ids=stop))
    assert (choice["finish_reason"], len(choice["logprobs"]["token_logprobs"])) == ("stop", 10)
