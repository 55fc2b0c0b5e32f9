"""Trained models agree with transformers. These tests download them, and skip without torch and transformers."""

import re

import numpy as np
import pytest
from tiny_models import DEFAULT, PRECISE, assert_close

pytestmark = pytest.mark.slow

WINDOW = 512
CHUNKS = 8


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


def load(repository, torch):
    """Gives the downloaded folder, and its tokenizer and model in transformers."""
    transformers = pytest.importorskip("transformers")
    hub = pytest.importorskip("huggingface_hub")
    files = ["config.json", "generation_config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
    try:
        folder = hub.snapshot_download(repository, allow_patterns=files)
    except OSError as error:
        pytest.skip(f"{repository} cannot be downloaded: {error}")
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")
    return folder, transformers.AutoTokenizer.from_pretrained(folder), model.eval()


def perplexity(model, ids, torch):
    """As llama-perplexity: separate windows, in which the second half's logits predict the tokens that follow."""
    losses = []
    with torch.no_grad():
        for window in torch.tensor(ids[: CHUNKS * WINDOW]).reshape(CHUNKS, WINDOW):
            logits = model(window[None]).logits[0, WINDOW // 2 : -1]
            losses.append(torch.nn.functional.cross_entropy(logits, window[WINDOW // 2 + 1 :]).item())
    return np.exp(np.mean(losses))


def test_smollm2_perplexity_is_within_half_a_percent(shared_gemcut, shared_data, torch):
    text = shared_data / "text" / "wikitext-2-raw-test.txt"
    folder, tokenizer, model = load("HuggingFaceTB/SmolLM2-135M-Instruct", torch)
    expected = perplexity(model, tokenizer(text.read_text(encoding="utf-8")).input_ids, torch)  # It adds no BOS.
    report = shared_gemcut("perplexity", folder, "--file", text, "--chunks", CHUNKS).stdout
    figure = re.search(r"\d+\.\d+", report)
    assert figure, report
    assert float(figure[0]) == pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize("mode", [PRECISE, DEFAULT], ids=str)
def test_gpt2_logits_match_transformers(shared_gemcut, logits_of, scratch, torch, mode):
    folder, tokenizer, model = load("openai-community/gpt2", torch)
    ids = tokenizer("A compiler reads a model once, so that the runtime has less to decide later. " * 5).input_ids
    with torch.no_grad():
        expected = model(torch.tensor([ids])).logits[0].numpy()
    artifact = scratch / "gpt2.gemcut"
    shared_gemcut("compile", folder, "-o", artifact, *mode.flags)
    assert_close(logits_of(artifact, ids, "--prefill", 50), expected, mode.tolerance)
