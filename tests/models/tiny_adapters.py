"""The LoRA adapters in tests/fixtures/adapters, what PEFT computes with them, and ways to save altered copies."""

import json

import numpy as np
import safetensors.numpy
from tiny_models import FOLDER, read_weights

ADAPTERS = FOLDER.parent / "adapters"


class TinyAdapter:
    """A fresh copy in memory, which a test may alter. `results` are for the last of its model's ids."""

    def __init__(self, name):
        self.folder = ADAPTERS / name
        self.config = json.loads((self.folder / "adapter_config.json").read_text())
        self.weights = read_weights(self.folder)
        self.results = np.load(ADAPTERS / f"{name}.npy")

    def shuffled(self, seed):
        """Another adapter of the same shapes and scale."""
        chance = np.random.default_rng(seed)
        self.weights = {name: chance.permutation(values) for name, values in self.weights.items()}
        return self

    def save(self, folder):
        folder.mkdir(exist_ok=True)
        (folder / "adapter_config.json").write_text(json.dumps(self.config))
        weights = {name: np.ascontiguousarray(values) for name, values in self.weights.items()}
        safetensors.numpy.save_file(weights, folder / "adapter_model.safetensors")
        return folder
