"""Artifacts as each format's first release wrote them still give the answers of transformers."""

import json
import platform

import numpy as np
import pytest
from talker import BOS, TOKENS, encode
from tiny_models import DEFAULT, FOLDER, TinyAssistant, TinyEncoder, TinyModel, assert_close
from tiny_towers import TOLERANCE, Case

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the artifacts' kernels are for x86-64")
ENCODER, DRAFTER = (FOLDER.parent / "artifacts" / f"{name}-v1.gemcut" for name in ("encoder", "drafter"))


def test_an_encoder(shared_gemcut, vectors_of):
    model = TinyEncoder("embedding_gemma")
    assert_close(vectors_of(ENCODER, model.texts), model.vectors, DEFAULT.tolerance)
    vector = json.loads(shared_gemcut("embed", ENCODER, "Hello", "--prompt-name", "query").stdout)
    (expected,) = vectors_of(ENCODER, [[BOS, *encode("ask: Hello"), TOKENS.index("<eos>")]])
    np.testing.assert_array_equal(np.float32(vector), expected)


def test_a_model_and_its_drafter(logits_of):
    model, assistant = TinyModel("gemma4_e2b"), TinyAssistant("gemma4_e2b")
    assert_close(logits_of(DRAFTER, model.ids, "--prefill", 100), model.logits, DEFAULT.tolerance)
    count = assistant.DRAFT_LENGTH
    drafts = np.concatenate([logits_of(DRAFTER, ids, "--guesses", count)[-count:] for ids in assistant.texts])
    scored = np.isfinite(assistant.logits)
    np.testing.assert_array_equal(np.isfinite(drafts), scored)
    assert_close(*(logits[scored].reshape(len(scored), -1) for logits in (drafts, assistant.logits)), DEFAULT.tolerance)


def test_a_chat_template(shared_gemcut):
    flags = ("--temp", 0, "-n", 24)
    raw = shared_gemcut("run", DRAFTER, "--raw", "u:Hello<end_of_turn>a:", "--no-speculation", *flags).stdout
    assert shared_gemcut("run", DRAFTER, "Hello", *flags).stdout == raw and len(raw) == 25


def test_stored_defaults(shared_gemcut, logits_of):
    artifact, model = ENCODER.with_name("shared-v4.gemcut"), TinyModel("mistral")
    assert_close(logits_of(artifact, model.ids, "--device", "cpu"), model.logits, DEFAULT.tolerance)
    run = ("run", artifact, "--device", "cpu")
    raw = shared_gemcut(*run, "--raw", "<bos>sy=Be kind;us=Hello;", "--temp", 0, "-n", 12).stdout
    assert shared_gemcut(*run, "Hello").stdout == raw and len(raw) == 13


def test_towers(shared_gemcut, scratch):
    case = Case("gemma4_e2b-image_and_audio")
    assert_close(case.run(shared_gemcut, ENCODER.with_name("towers-v4.gemcut"), scratch), case.logits, TOLERANCE)


def test_random_weights(shared_gemcut):
    artifact = ENCODER.with_name("random-v2.gemcut")
    assert "random" in shared_gemcut("bench", artifact, "-p", 8, "-n", 2, "-r", 1, "-o", "json").stdout
