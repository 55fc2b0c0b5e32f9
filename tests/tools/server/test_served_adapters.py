"""Requests choose among LoRA adapters, which share steps and slots but no cached prefixes."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import ollama
import openai
import pytest
from served import CHAT, HELLO, TEXT, cached, complete, ids, log_softmax, refusal, said, serving
from talker import write_talker
from tiny_adapters import TinyAdapter
from tiny_models import DEFAULT_F32_KV, FOLDER, TinyModel

OTHERS = [f"other{i}" for i in range(10)]  # More than there are slots.


@pytest.fixture(scope="module")
def adapted(shared_gemcut, compiled, tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapted")
    artifact = compiled(
        write_talker(folder / "base", source=FOLDER / "llama"), "--lora-rank", 16, *DEFAULT_F32_KV.flags
    )
    flags = ["--alias", "base", "--lora", f"peft={TinyAdapter('llama').folder}"]
    for seed, name in enumerate(OTHERS):
        flags += ["--lora", f"{name}={TinyAdapter('llama').shuffled(seed).save(folder / name)}"]
    (folder / OTHERS[0] / "chat_template.jinja").write_text("{{ messages[0].content * 3 }}")
    with serving(shared_gemcut, artifact, *flags) as server:
        server.artifact, server.folder = artifact, folder
        yield server


def test_a_request_gets_its_adapters_logprobs_as_peft_has_them(adapted):
    model, adapter = TinyModel("llama"), TinyAdapter("llama")
    count = len(adapter.results) - 1
    for name, logits in [("peft", adapter.results), ("base", model.logits)]:
        answer = complete(adapted, model.ids, model=name, echo=True, max_tokens=0)
        expected = log_softmax(logits[-count - 1 : -1])[range(count), model.ids[-count:]]
        errors = np.abs(said(answer)["logprobs"]["token_logprobs"][-count:] - expected)
        assert answer["model"] == name and errors.max() < 2 * DEFAULT_F32_KV.tolerance * logits.std()


def test_a_crowd_of_more_adapters_than_slots_gets_the_answers_that_each_gets_alone(adapted):
    def ask(name):
        return said(complete(adapted, ids(1, 70), model=name, max_tokens=60, cache_prompt=False))

    names = ["base", "peft", *OTHERS]
    alone = [ask(name) for name in names]
    assert len({str(answer) for answer in alone}) == len(names)
    with ThreadPoolExecutor(3 * len(names)) as clients:
        assert list(clients.map(ask, 3 * names)) == 3 * alone


def test_adapters_share_no_cached_prefix(adapted):
    counts = [cached(complete(adapted, ids(2, 70), model=name, max_tokens=1)) for name in 2 * ["base", "peft"]]
    assert counts == [0, 0, 69, 69]


def test_an_adapter_chats_with_the_template_that_it_was_saved_with(adapted, shared_gemcut):
    assert adapted.post(CHAT, HELLO | {"model": OTHERS[0]})["usage"]["prompt_tokens"] == 1 + 3 * len("Hello")
    assert adapted.post(CHAT, HELLO | {"model": OTHERS[1]})["usage"]["prompt_tokens"] == 1 + len("u:Hello_a:")
    ran = shared_gemcut("run", adapted.artifact, "Hello", "--lora", adapted.folder / OTHERS[0], "-n", 8, "--temp", 0)
    assert ran.stdout[:-1] == adapted.post(CHAT, HELLO | {"model": OTHERS[0]})["choices"][0]["message"]["content"]


def test_clients_list_the_adapters_and_a_misspelt_one_is_refused(adapted):
    listed = openai.OpenAI(base_url=adapted.url, api_key="none").models.list().data
    assert [model.id for model in listed] == ["base", "peft", *OTHERS] and listed[1].parent == "base"
    assert ollama.Client(adapted.url.removesuffix("/v1")).show("peft").details.parent_model == "base"
    assert "peft" in refusal(adapted, TEXT, {"prompt": "a", "model": "pfet"}, 404)["message"]
    assert adapted.post(TEXT, {"prompt": "a"})["model"] == "base"
