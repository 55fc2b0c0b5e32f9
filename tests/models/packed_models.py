"""The quantized checkpoints in tests/fixtures/packed, and their expected logits."""

import json
from functools import cached_property

import numpy as np
import safetensors
import tiny_models

FOLDER = tiny_models.FOLDER.parent / "packed"


class PackedModel:
    def __init__(self, name):
        self.folder = FOLDER / name
        self.ids = [int(token) for token in (self.folder / "ids.txt").read_text().split(",")]
        self.logits = np.load(self.folder / "logits.npy")
        shards = sorted(self.folder.glob("*.safetensors"))
        self.stored = dict(item for shard in shards for item in safetensors.deserialize(shard.read_bytes()))

    @cached_property
    def config(self):
        return json.loads((self.folder / "config.json").read_text())
