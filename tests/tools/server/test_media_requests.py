"""Images and audio through the server."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from media_requests import MEDIA, TOWERS, case_of, check_first_token, part, user
from served import CHAT, TEXT, cached, least_memory, refusal, serving

ALONE = ("--parallel", 1, "--no-prefix-cache", "--no-speculation")


@pytest.fixture(scope="module")
def server(shared_gemcut, compiled):
    with serving(shared_gemcut, compiled(TOWERS / "gemma4_e2b")) as started:
        yield started


def ask(server, *messages, **fields):
    usual = {"temperature": 0, "max_tokens": 8, "ignore_eos": True, "logprobs": True, "top_logprobs": 3}
    return server.post(CHAT, {"messages": messages} | usual | fields)


def bits(answer):
    return answer["choices"][0]["logprobs"]["content"]


@pytest.mark.parametrize(
    ("model", "name"),
    [
        ("gemma4_e2b", "image_and_audio"),
        ("gemma3", "two_images"),
        *(
            pytest.param(model, "two_images", marks=pytest.mark.long)
            for model in ("gemma4_31b", "mistral3", "idefics3")
        ),
        pytest.param("gemma4_12b", "image_and_audio", marks=pytest.mark.long),
    ],
)
def test_the_official_client_gets_transformers_logprobs(gemcut, compiled, model, name):
    with (
        serving(gemcut, compiled(TOWERS / model)) as server,
        openai.OpenAI(
            base_url=server.url, api_key="-", http_client=openai.DefaultHttpxClient(trust_env=False)
        ) as client,
    ):
        messages = [user(*case_of(model, name)["parts"])]
        answer = client.chat.completions.create(
            model="any", messages=messages, max_tokens=1, temperature=0, logprobs=True, top_logprobs=20
        )
    likeliest = [token.logprob for token in answer.choices[0].logprobs.content[0].top_logprobs]
    check_first_token(model, name, answer.usage.prompt_tokens, likeliest)


def test_a_further_question_runs_no_tower_and_another_image_misses_the_cache(server):
    runs = server.metric("tower_runs_total")
    first = ask(server, user("wide.png", "mono.wav", "What?"))
    assert server.metric("tower_runs_total") == runs + 2
    rest = [{"role": "assistant", "content": "A picture"}, user("And?")]
    further = ask(server, user("wide.png", "mono.wav", "What?"), *rest)
    assert cached(further) >= first["usage"]["prompt_tokens"] and server.metric("tower_runs_total") == runs + 2

    other = ask(server, user("flipped.png", "mono.wav", "What?"), *rest)
    assert other["usage"]["prompt_tokens"] == further["usage"]["prompt_tokens"] and bits(other) != bits(further)
    before_image = server.post("/tokenize", {"content": "<bos><|turn>user\n<|image>"})["tokens"]
    assert cached(other) == len(before_image)


@pytest.mark.parametrize("model", ["gemma3", "gemma4_e2b"])
def test_the_same_bits_alone_in_a_crowd_from_the_cache_and_after_preemption(gemcut, compiled, model):
    artifact, context = compiled(TOWERS / model), ("--ctx-size", 384)
    second = "mono.wav" if model == "gemma4_e2b" else "tall.jpg"
    questions = [user(f"{i}", ("wide.png", "flipped.png")[i % 2], "and", second, "?" * i) for i in range(6)]

    def answers(server, at_once):
        with ThreadPoolExecutor(at_once) as clients:
            return list(clients.map(lambda question: ask(server, question, max_tokens=200), questions))

    with serving(gemcut, artifact, *context, *ALONE) as server:
        expected = [*map(bits, answers(server, 1))]
    with serving(gemcut, artifact, *context) as server:
        assert [*map(bits, answers(server, 6))] == expected
        warm = ask(server, questions[-1], max_tokens=200)
        assert bits(warm) == expected[-1] and cached(warm) == warm["usage"]["prompt_tokens"] - 1

    small = (*context, "--chunk", 12, "--no-speculation")  # With drafts, a reply may end before the next one starts.
    with serving(gemcut, artifact, *small, "--kv-memory", f"{least_memory(gemcut, artifact, *small) >> 9}K") as server:
        for _ in range(10):  # Requests arrive as the clock has it, so the pages do not run out in every round.
            assert [*map(bits, answers(server, 6))] == expected
            if server.metric("replies_set_aside_total") > 0:
                break
        assert server.metric("replies_set_aside_total") > 0


def test_media_may_fill_a_body_that_text_may_not(server):
    padded = base64.b64encode((MEDIA / "tall.jpg").read_bytes() + bytes(7 << 20)).decode()
    photo = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": f"data:;base64,{padded}"}}]}
    assert bits(ask(server, photo)) == bits(ask(server, user("tall.jpg")))
    for extra in ({"image_url": padded}, [0] * (5 << 20)):
        body = {"messages": [user("tall.jpg")], "metadata": extra}
        assert "8 MiB without its media" in refusal(server, CHAT, body, 413)["message"]
    assert "8 MiB;" in refusal(server, TEXT, {"prompt": padded}, 413)["message"]
    response, body = server.fetch(CHAT, b"{", headers={"Content-Length": str((96 << 20) + 1)})
    assert response.status == 413 and "96 MiB" in json.loads(body)["error"]["message"]


def test_a_damaged_file_is_named_and_spoils_nothing(server):
    cut = part("tall.jpg")
    cut["image_url"]["url"] = cut["image_url"]["url"][: -4 * 1000]
    error = refusal(server, CHAT, {"messages": [user("Hi"), {"role": "user", "content": [part("mono.wav"), cut]}]})
    assert error["param"] == "messages[1].content[1]" and error["message"].startswith(error["param"])
    assert len(bits(ask(server, user("tall.jpg")))) == 8
