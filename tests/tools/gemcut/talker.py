"""A tiny Gemma 3 with a tokenizer of single characters, so that a test can tell the ids of any text."""

import json
import shutil
import string
from pathlib import Path

import numpy as np

MODELS = Path(__file__).resolve().parents[2] / "fixtures" / "models"
SOURCE = MODELS / "gemma3"
CONTROL = ["<eos>", "<bos>", "<end_of_turn>"]
TOKENS = [*CONTROL, "\n", " ", "é", "\r", "\x1b", *string.ascii_letters, *string.digits, *string.punctuation[:26]]
# The same, with what JSON, tools and thoughts need in place of the last capitals.
RICH_TOKENS = [
    dict(zip("UVWXYZ", ["[TOOL_CALLS]", "[ARGS]", "<think>", "</think>", *"{}"], strict=True)).get(t, t) for t in TOKENS
]
BOS = TOKENS.index("<bos>")
TEMPLATE = "{{ bos_token }}{% for m in messages %}{{ m.role[0] }}:{{ m.content }}<end_of_turn>{% endfor %}a:"

# Without control tokens a reply runs to its limit, and without line ends it is one line.
UNSPOKEN = [TOKENS.index(token) for token in [*CONTROL, "\n", "\r"]]


def encode(text):
    return [TOKENS.index(character) for character in text]


def transcript(*messages, system=None):
    """What TEMPLATE makes of messages from the user and the model in turn."""
    turns = [f"s:{system}"] if system else []
    turns += [f"{'ua'[i % 2]}:{message}" for i, message in enumerate(messages)]
    return "<bos>" + "".join(turn + "<end_of_turn>" for turn in turns) + "a:"


def write_talker(folder, template=TEMPLATE, source=SOURCE, tokens=TOKENS, **generation):
    shutil.copytree(source, folder)
    files = {
        "tokenizer.json": {
            "added_tokens": [
                {"id": i, "content": t, "special": t in CONTROL} for i, t in enumerate(tokens) if len(t) > 1
            ],
            "normalizer": {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
            "post_processor": {"type": "TemplateProcessing", "single": [{"SpecialToken": {"id": "<bos>"}}]},
            "model": {"type": "BPE", "merges": [], "vocab": {t.replace(" ", "▁"): i for i, t in enumerate(tokens)}},
        },
        "tokenizer_config.json": {"bos_token": "<bos>", "eos_token": "<eos>", "chat_template": template},
        "generation_config.json": {"suppress_tokens": UNSPOKEN} | generation,
    }
    for name, contents in files.items():
        (folder / name).write_text(json.dumps(contents))
    return folder


def write_encoder(folder, **settings):
    """A tiny EmbeddingGemma with the talker's tokenizer, which here also ends a text with EOS."""
    shutil.copytree(MODELS / "embedding_gemma", folder)
    tokenizer = json.loads((write_talker(folder.with_name(folder.name + " talks")) / "tokenizer.json").read_text())
    tokenizer["post_processor"]["single"] += [{"Sequence": {"id": "A"}}, {"SpecialToken": {"id": "<eos>"}}]
    files = {
        "tokenizer.json": tokenizer,
        "tokenizer_config.json": {"bos_token": "<bos>", "eos_token": "<eos>"},
        "config_sentence_transformers.json": {"prompts": {"query": "ask: ", "document": "text: "}} | settings,
    }
    for name, contents in files.items():
        (folder / name).write_text(json.dumps(contents))
    return folder


def read_logits(gemcut, model, ids, folder, *flags):
    gemcut("logits", model, "--ids", ",".join(map(str, ids)), "-o", folder / "logits.npy", *flags)
    return np.load(folder / "logits.npy")
