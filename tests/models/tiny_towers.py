"""The multimodal checkpoints in tests/fixtures/towers, and what transformers gives for their prompts."""

import json
import shutil
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).resolve().parent.parent / "fixtures" / "towers"
MEDIA = FOLDER / "media"
NAMES = ["gemma3", "gemma4_e2b", "gemma4_31b", "gemma4_12b", "mistral3", "idefics3"]
BIDIRECTIONAL = ["gemma3", "gemma4_31b", "gemma4_12b"]

TOLERANCE = 0.02  # In standard deviations of the expected logits.
CHUNK = 11  # Shorter than any image.


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def change_image_processor(folder, changes):
    """In whichever file has its settings, which is replaced and not written through."""
    for path in (folder / "processor_config.json", folder / "preprocessor_config.json"):
        if path.exists():
            settings = json.loads(path.read_text())
            settings.get("image_processor", settings).update(changes)
            path.unlink()
            path.write_text(json.dumps(settings))
    return folder


class Case:
    """One prompt for one model, named as in "gemma3-two_images"."""

    def __init__(self, name):
        self.model, self.name = name.split("-")
        self.folder = FOLDER / self.model
        (case,) = (case for case in read_lines(self.folder / "cases.jsonl") if case["name"] == self.name)
        self.text, self.ids, self.positions = case["text"], case["ids"], case["positions"]
        self.images, self.audio, self.image_processor = case["images"], case["audio"], case["image_processor"]
        self.logits = self.expected("logits")

    def expected(self, what):
        with np.load(self.folder / "expected.npz") as arrays:
            return arrays[f"{self.name}.{what}"]

    def checkpoint(self, scratch):
        """The model's folder, or a copy of it with this case's settings."""
        if not self.image_processor:
            return self.folder
        return change_image_processor(shutil.copytree(self.folder, scratch / self.model), self.image_processor)

    def media_flags(self):
        media = [("--image", name) for name in self.images] + [("--audio", name) for name in self.audio]
        return [word for flag, name in media for word in (flag, MEDIA / name)]

    def run(self, gemcut, model, scratch, *flags):
        """Gives gemcut's logits at the stored positions. The last four tokens go through `decode`."""
        output = scratch / "logits.npy"
        route = flags or ("--chunk", CHUNK, "--prefill", len(self.ids) - 4)
        gemcut("logits", model, "--text", self.text, *self.media_flags(), "-o", output, *route)
        logits = np.load(output)
        output.unlink()
        assert len(logits) == len(self.ids)
        return logits[self.positions]


CASES = [f"{name}-{case['name']}" for name in NAMES for case in read_lines(FOLDER / name / "cases.jsonl")]
