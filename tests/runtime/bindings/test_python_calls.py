"""Python's complete, score and batch, Pydantic classes as schemas, and adapters."""

from typing import Literal

import numpy as np
import pydantic
import pytest
from served import log_softmax
from talker import write_talker
from tiny_adapters import TinyAdapter
from tiny_models import F16_KV_TOLERANCE, FOLDER, TinyModel, assert_close

import gemcut as package


@pytest.fixture(scope="module")
def model(talker):
    with package.load(talker, context_size=512) as loaded:
        yield loaded


def test_complete_continues_text_or_ids_as_the_program_does(model, talker, gemcut):
    expected = gemcut("run", talker, "--raw", "Once", "-n", 12, "--temp", 0, "--repeat-penalty", 3).stdout[:-1]
    for prompt in ("Once", model.tokenize("Once")):
        done = model.complete(prompt, max_tokens=12, temperature=0, repeat_penalty=3)
        assert (done.text, done.finish_reason, done.usage.prompt_tokens) == (expected, "length", 5)
    with pytest.raises(package.Error, match="temperature"):
        model.complete("Once", temperature=-1)


def test_score_gives_the_logprob_of_each_token_after_its_context(model):
    ids = model.tokenize("Once upon")
    expected = log_softmax(model.logits(ids))[range(len(ids) - 1), ids[1:]]
    assert model.score("Once upon") == pytest.approx(expected, abs=1e-5)
    assert model.score(" upon", context="Once") == pytest.approx(expected[4:], abs=1e-5)
    assert model.score("", context="Once").size == 0


def test_batch_gives_each_chat_its_own_reply_in_order(model):
    questions, fields = [f"Question {i}" for i in range(300)], {"max_tokens": 6, "temperature": 3, "seed": 1}
    texts = [reply.text for reply in model.batch(iter(questions), **fields)]
    assert texts == [model.chat(question, **fields).text for question in questions] and len(set(texts)) > 1
    with pytest.raises(package.Error, match="in conversation 1, "):
        model.batch(["Hi", "long " * 200])
    with pytest.raises(TypeError, match="one message"):
        model.batch([{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Hi"}])


def test_a_pydantic_class_is_a_schema_and_gives_an_instance(model):
    class Pet(pydantic.BaseModel):
        kind: Literal["cat", "dog"]
        age: int = pydantic.Field(ge=0, le=20)

    for name in ("json_schema", "response_format"):
        assert isinstance(model.chat("Hi", seed=1, **{name: Pet}).parsed, Pet)
    assert model.chat("Hi", json_schema={"const": [1]}).parsed == [1]
    with pytest.raises(ValueError, match="max_tokens"):
        _ = model.chat("Hi", json_schema=Pet, max_tokens=2).parsed


def test_load_applies_an_adapter(gemcut, scratch, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", gemcut.env["XDG_CACHE_HOME"])
    adapter, base = TinyAdapter("llama"), write_talker(scratch / "base", source=FOLDER / "llama")
    with package.load(base, lora=adapter.folder, device="cpu") as adapted:
        logits = adapted.logits(np.array(TinyModel("llama").ids))
    assert_close(logits[-len(adapter.results) :], adapter.results, F16_KV_TOLERANCE)
