"""Requests with the tiny multimodal checkpoints' images and sounds, and what transformers makes of them."""

import base64
import json
from pathlib import Path

import numpy as np
from served import log_softmax

TOWERS = Path(__file__).resolve().parents[2] / "fixtures" / "towers"
MEDIA = TOWERS / "media"
IMAGES, SOUNDS = (".png", ".jpg"), (".wav", ".flac")


def part(item):
    """OpenAI's part for the name of one of the media, or else for a text."""
    if not item.endswith(IMAGES + SOUNDS):
        return {"type": "text", "text": item}
    data = base64.b64encode((MEDIA / item).read_bytes()).decode()
    if item.endswith(SOUNDS):
        return {"type": "input_audio", "input_audio": {"data": data, "format": "wav"}}
    return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}


def user(*items):
    return {"role": "user", "content": [part(item) for item in items]}


def case_of(model, name):
    cases = map(json.loads, (TOWERS / model / "cases.jsonl").read_text().splitlines())
    return next(case for case in cases if case["name"] == name)


def check_first_token(model, name, prompt_tokens, top_logprobs):
    """Holds the reply to a case's parts to transformers, within 0.02 deviations of its logits."""
    logits = np.load(TOWERS / model / "expected.npz")[f"{name}.logits"][-1]
    assert prompt_tokens == len(case_of(model, name)["ids"])
    np.testing.assert_allclose(top_logprobs, np.sort(log_softmax(logits))[::-1][:20], atol=0.02 * logits.std(), rtol=0)
