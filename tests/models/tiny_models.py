"""The checkpoints in tests/fixtures/models, their expected logits, and ways to save altered copies."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

FOLDER = Path(__file__).resolve().parent.parent / "fixtures" / "models"
NAMES = ["gemma", "gemma2", "gemma3", "gemma3_overflow", "mistral", "openchat", "nemo", "llama", "gpt2"]
GEMMA4 = ["gemma4_e2b", "gemma4_12b", "gemma4_moe"]
NAMES += ["gemma3n", *GEMMA4, "mixtral"]
# These differ from one of those only in their configs and in an op or two, so they need fewer modes.
VARIANTS = ["ministral", "ministral3", "mistral_small", "qwen2", "qwen3"]
ENCODERS = ["embedding_gemma", "bert", "bert_first_token"]

# In standard deviations of the expected logits.
F32_TOLERANCE = 0.002
F16_KV_TOLERANCE = 0.02


@dataclass(frozen=True)
class Mode:
    """Compile flags, and how close they must keep float weights to transformers."""

    name: str
    flags: tuple
    tolerance: float

    def __str__(self):
        return self.name


PRECISE = Mode("precise", ("--profile", "precise"), F32_TOLERANCE)
PRECISE_F16_KV = Mode("precise-f16", ("--profile", "precise", "--kv", "f16"), F16_KV_TOLERANCE)
DEFAULT = Mode("default", ("--profile", "default"), F16_KV_TOLERANCE)
DEFAULT_F32_KV = Mode("default-f32", ("--profile", "default", "--kv", "f32"), F32_TOLERANCE)


def decode_tensor(tensor):
    """As f32, from what safetensors.deserialize gives: its numpy reader has no bf16. Integers stay as they are."""
    if tensor["dtype"] == "I64":
        return np.frombuffer(tensor["data"], "<i8").reshape(tensor["shape"]).copy()
    if tensor["dtype"] == "BF16":
        values = (np.frombuffer(tensor["data"], "<u2").astype("<u4") << 16).view("<f4")
    else:
        values = np.frombuffer(tensor["data"], {"F16": "<f2", "F32": "<f4"}[tensor["dtype"]])
    return values.astype(np.float32).reshape(tensor["shape"])


def read_weights(folder):
    return {
        name: decode_tensor(tensor)
        for shard in sorted(folder.glob("*.safetensors"))
        for name, tensor in sorted(safetensors.deserialize(shard.read_bytes()))
    }


class TinyCheckpoint:
    """A fresh copy of a fixture in memory, which a test may alter."""

    def __init__(self, name):
        self.folder = FOLDER / name
        self.config = json.loads((self.folder / "config.json").read_text())
        self.texts = [list(map(int, line.split(","))) for line in (self.folder / "ids.txt").read_text().split()]
        self.weights = read_weights(self.folder)

    @property
    def text_config(self):
        return self.config.get("text_config", self.config)

    def save(self, folder):
        """Writes the config and the weights, as f32 in one file."""
        folder.mkdir(exist_ok=True)
        (folder / "config.json").write_text(json.dumps(self.config))
        weights = {name: np.ascontiguousarray(values) for name, values in self.weights.items()}
        safetensors.numpy.save_file(weights, folder / "model.safetensors", metadata={"format": "pt"})
        return folder


class TinyModel(TinyCheckpoint):
    def __init__(self, name):
        super().__init__(name)
        (self.ids,) = self.texts
        self.logits = np.load(self.folder / "logits.npy")


class TinyAssistant(TinyCheckpoint):
    """Each text ends with a draft of DRAFT_LENGTH ids that the assistant reads, and has that many rows of logits."""

    DRAFT_LENGTH = 4

    def __init__(self, target):
        super().__init__(f"{target}_assistant")
        self.target = FOLDER / target
        self.logits = np.load(self.folder / "logits.npy")


class TinyEncoder(TinyCheckpoint):
    def __init__(self, name):
        super().__init__(name)
        self.vectors = np.load(self.folder / "vectors.npy")

    def save(self, folder):
        """With the modules that follow the model, unaltered."""
        shutil.copytree(self.folder, folder)
        return super().save(folder)


def deviations(logits, expected):
    """Each position's largest difference, in standard deviations of the expected logits."""
    assert logits.shape == expected.shape
    assert np.isfinite(logits).all()
    return np.abs(logits - expected).max(axis=1) / expected.std()


def assert_close(logits, expected, tolerance):
    errors = deviations(logits, expected)
    wrong = np.flatnonzero(errors > tolerance)
    assert wrong.size == 0, (
        f"{wrong.size} of {len(errors)} positions are off by more than {tolerance} deviations: "
        f"first {wrong[0]} by {errors[wrong[0]]:.4f}, worst {errors.argmax()} by {errors.max():.4f}"
    )


def assert_same_bits(logits, expected):
    errors = deviations(logits, expected)
    wrong = np.flatnonzero((logits.view(np.uint32) != expected.view(np.uint32)).any(axis=1))
    assert wrong.size == 0, f"{wrong.size} positions differ, from {wrong[0]} on, by up to {errors.max():.2g} deviations"


def with_vocabulary(model, size):
    """The same model, with its rows for tokens repeated."""
    count = model.config["vocab_size"]
    for name, values in model.weights.items():
        if "embed_tokens" in name or "lm_head" in name:
            model.weights[name] = values[[i % count for i in range(size)]]
    model.config["vocab_size"] = size
    return model
