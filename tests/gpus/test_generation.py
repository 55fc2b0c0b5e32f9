"""Replies from a GPU, whose steps read back only the top-k logits."""

import re

import numpy as np
import pytest
from talker import BOS, TOKENS, UNSPOKEN, encode, write_talker
from tiny_models import FOLDER, TinyModel, with_vocabulary

PROMPT = "abc abc abc abc ab"


@pytest.fixture(scope="module")
def talker(compiled, tmp_path_factory):
    """Pads the vocabulary enough for a top-k list. The added tokens never have the highest logit."""
    folder = tmp_path_factory.mktemp("talker")
    model = with_vocabulary(TinyModel("mistral"), 9000)
    model.weights["lm_head.weight"][len(TOKENS) :] *= np.linspace(0, 0.01, 9000 - len(TOKENS), dtype=np.float32)[
        :, None
    ]
    return compiled(write_talker(folder / "talker", source=model.save(folder / "wordy")), "--device", "vulkan")


def reply(gpu, model, *flags):
    return gpu.gemcut("run", model, PROMPT, "--raw", "--max-tokens", 40, *flags).stdout.removesuffix("\n")


def test_a_greedy_reply_follows_the_highest_of_all_logits(on, talker):
    gpu = on("dots")
    text = reply(gpu, talker, "--temp", 0, "--no-speculation")
    assert len(text) == 40
    logits = gpu.logits(talker, [BOS, *encode(PROMPT + text)], "--prefill", len(PROMPT) + 1)[len(PROMPT) : -1]
    logits[:, UNSPOKEN] = -np.inf
    assert list(logits.argmax(axis=1)) == encode(text)


@pytest.mark.parametrize(
    "sampling", [("--temp", 0), ("--temp", 0.3, "--top-k", 5, "--seed", 3)], ids=["greedy", "seeded"]
)
def test_speculative_decoding_changes_no_token(on, talker, sampling):
    gpu = on("dots")
    assert reply(gpu, talker, *sampling) == reply(gpu, talker, *sampling, "--no-speculation")


def test_logits_that_are_not_finite_are_never_sampled(on, compiled, scratch):
    model = with_vocabulary(TinyModel("mistral"), 9000)
    model.weights["lm_head.weight"][8888] = 3e38
    artifact = compiled(write_talker(scratch / "talker", source=model.save(scratch / "hot")), "--device", "vulkan")
    assert "finite" in on("dots").gemcut.error("run", artifact, PROMPT, "--raw", "--temp", 0)


@pytest.mark.long
def test_an_assistant_on_the_gpu_changes_no_token(on, compiled, scratch):
    source, assistant = FOLDER / "gemma4_e2b", FOLDER / "gemma4_e2b_assistant"
    artifact = compiled(write_talker(scratch / "talker", source=source), "--device", "vulkan", "--draft", assistant)
    gpu = on("dots")
    assert reply(gpu, artifact, "--temp", 0) == reply(gpu, artifact, "--temp", 0, "--no-speculation")


def test_compiled_shaders_are_kept_and_a_damaged_file_of_them_is_replaced(on, talker):
    gpu = on("dots")
    text = reply(gpu, talker, "--temp", 0)
    (kept,) = (gpu.gemcut.cache / "pipelines").iterdir()
    kept.write_bytes(b"damaged" * 9)
    assert reply(gpu, talker, "--temp", 0) == text
    assert b"damaged" not in kept.read_bytes()


@pytest.mark.long
def test_a_trained_model_chats(on, smollm2):
    answer = on("dots").gemcut(
        "run", smollm2, "What is the capital of France?", "--device", "vulkan", "--temp", 0, "--max-tokens", 12
    )
    assert "Paris" in answer.stdout


@pytest.mark.long
def test_a_trained_models_perplexity_is_within_half_a_percent_of_the_cpus(on, smollm2, shared_data):
    gemcut, text = on("dots").gemcut, shared_data / "text/wikitext-2-raw-test.txt"
    on_cpu, on_gpu = (
        float(
            re.search(
                r"\d+\.\d+", gemcut("perplexity", smollm2, "--file", text, "--chunks", 1, "--device", device).stdout
            )[0]
        )
        for device in ("cpu", "vulkan")
    )
    assert on_gpu == pytest.approx(on_cpu, rel=0.005)
