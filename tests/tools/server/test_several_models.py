"""One server offers several models by name, loads them on demand, and keeps to one budget of memory."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import anthropic
import ollama
import openai
import pytest
from served import CHAT, HELLO, TEXT, complete, ids, refusal, said, serving
from server_process import Server
from talker import write_encoder, write_talker
from tiny_models import FOLDER


@pytest.fixture(scope="module")
def models(compiled, talker, tmp_path_factory):
    folder = tmp_path_factory.mktemp("several")
    others = write_talker(folder / "llama", source=FOLDER / "llama"), write_encoder(folder / "encoder")
    for name, artifact in zip("abe", [talker, *map(compiled, others)], strict=True):
        shutil.copy(artifact, folder / name)
    return [folder / name for name in "abe"]


def loaded(server):
    return [model.model for model in ollama.Client(server.url.removesuffix("/v1")).ps().models]


def test_each_client_reaches_each_model_by_name_and_listing_loads_none(shared_gemcut, models, server):
    with serving(shared_gemcut, *models, "--ctx-size", 200, "--repeat-penalty", 3) as several:
        base = several.url.removesuffix("/v1")
        ours, theirs = openai.OpenAI(base_url=several.url, api_key="none"), ollama.Client(base)
        assert (
            [model.id for model in ours.models.list()] == [model.model for model in theirs.list().models] == list("abe")
        )
        assert ours.models.retrieve("b").max_model_len == 200
        assert [theirs.show(name).capabilities[0] for name in "ae"] == ["completion", "embedding"]
        assert loaded(several) == []

        answer = ours.chat.completions.create(model="a", **HELLO).choices[0].message.content
        assert answer == server.post(CHAT, HELLO | {"repeat_penalty": 3})["choices"][0]["message"][
            "content"
        ] and loaded(several) == ["a"]
        other = theirs.chat("B:latest", HELLO["messages"], options={"temperature": 0, "num_predict": 8})
        message = anthropic.Anthropic(base_url=base, api_key="none").messages.create(
            model="b", max_tokens=8, messages=HELLO["messages"], extra_body={"temperature": 0}
        )
        assert other.message.content == message.content[0].text != answer and message.model == "b"
        assert ours.embeddings.create(model="e", input="abc").model == "e" and loaded(several) == list("abe")

        with pytest.raises(openai.NotFoundError, match="use a or b or e"):
            ours.responses.create(model="c", input="Hi")
        with pytest.raises(anthropic.NotFoundError, match="not_found_error"):
            anthropic.Anthropic(base_url=base, api_key="none").messages.count_tokens(
                model="c", messages=HELLO["messages"]
            )
        with pytest.raises(ollama.ResponseError, match="404"):
            theirs.show("c")
        assert "names no model" in refusal(several, CHAT, HELLO)["message"]
        assert "give a string" in refusal(several, CHAT, HELLO | {"model": 3})["message"]
        assert "JSON" in refusal(several, CHAT, b'{"messages": [')["message"]
        nested = {"metadata": {"model": "e"}, "user": '","model":"e"'} | HELLO | {"model": "b"}
        assert several.post(CHAT, json.dumps(nested, indent=1).encode())["model"] == "b"
        assert " by b: prompt of" in several.log()


def test_models_that_do_not_fit_together_take_turns_and_every_answer_is_right(shared_gemcut, models):
    with serving(shared_gemcut, *models[:2], "--memory", "1K") as server:

        def ask(case):
            name, seed = case
            chunks = server.stream(TEXT, {"model": name, "prompt": ids(seed, 30), "temperature": 0, "max_tokens": 40})
            text = "".join(chunk["choices"][0]["text"] for chunk in chunks)
            assert server.metric("models_loaded") <= 1
            return text

        cases = [(name, seed) for seed in range(4) for name in "ab"]
        alone = [ask(case) for case in cases]
        assert server.metric("model_loads_total") == 8 and server.metric("model_evictions_total") == 7
        with ThreadPoolExecutor(12) as clients:
            assert list(clients.map(ask, 6 * cases)) == 6 * alone
        assert server.metric("reply_tokens_total") >= 40 * (7 * len(cases) - 1)


def test_a_reply_in_progress_ends_before_its_model_is_unloaded(shared_gemcut, models):
    with serving(shared_gemcut, *models[:2], "--memory", "1K") as server, ThreadPoolExecutor() as client:
        endless = server.stream(TEXT, {"model": "a", "prompt": "a", "max_tokens": 8000})
        next(endless)
        waiting = client.submit(complete, server, "a", model="b")
        assert list(endless)[-1]["choices"][0]["finish_reason"] == "length"
        assert waiting.result()["model"] == "b" and loaded(server) == ["b"]


def test_a_model_that_fails_spares_the_others_and_is_loaded_again(shared_gemcut, models, scratch):
    own = shutil.copy(models[1], scratch / "own")
    with serving(shared_gemcut, models[0], own) as server:
        expected = said(complete(server, "abc", model="own"))
        os.truncate(own, 1000)
        assert "written over" in refusal(server, TEXT, {"model": "own", "prompt": "xyz"}, 503)["message"]
        server.wait_for(lambda: server.fetch(TEXT, b'{"model": "own", "prompt": "xyz"}')[0].status == 500)
        assert complete(server, "abc", model="a")["model"] == "a"
        shutil.copy(models[1], own)
        assert said(complete(server, "abc", model="own")) == expected


def test_with_no_model_it_serves_those_on_this_machine_as_they_come(gemcut, talker_folder, server):
    with Server(gemcut.command("serve"), gemcut.env) as local:
        assert json.loads(local.fetch("/v1/models")[1])["data"] == []
        for name in (str(talker_folder), "gemma3:1b", "../talker"):
            assert "gemcut pull" in refusal(local, CHAT, HELLO | {"model": name}, 404)["message"]
        gemcut("compile", talker_folder)
        shown = ollama.Client(local.url.removesuffix("/v1")).show("talker")
        assert shown.details.family == "gemma3" and "tools" in shown.capabilities and loaded(local) == []
        assert said(complete(local, "abc", model="talker")) == said(complete(server, "abc"))
        assert local.stop() == 0


def test_names_that_clash_and_flags_without_their_model_are_refused(gemcut, models):
    assert "the name a" in gemcut.error("serve", models[0], models[0], "--port", 0, status=2)
    assert "one model" in gemcut.error("serve", "--lora", "x=y", "--port", 0, status=2)


@pytest.mark.long
def test_a_downloaded_model_also_goes_by_its_listed_names(gemcut, models, minilm):
    with serving(gemcut, models[0], "all-minilm") as several:
        for name in ("all-minilm:22m", "sentence-transformers/all-MiniLM-L6-v2"):
            assert several.post("/v1/embeddings", {"model": name, "input": "Hi"})["model"] == "all-minilm"
