"""Fixtures that run the program on the GPUs of run.sh."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from tiny_models import FOLDER

RUN = Path(__file__).with_name("run.sh")
NOT_INSTALLED = 77


class Gpu:
    """`gemcut` with one GPU. Anything that validation reports fails the command."""

    def __init__(self, gemcut, scratch, name, settings):
        self.gemcut, self.scratch = gemcut, scratch
        self.log = scratch / "submissions.jsonl"
        self.log.unlink(missing_ok=True)
        gemcut.prefix = [RUN, name]
        gemcut.env |= {"TEST_GPU": settings, "TEST_GPU_LOG": str(self.log)}

    def array(self, verb, model, texts, *flags):
        ids = [word for text in texts for word in ("--ids", ",".join(map(str, text)))]
        self.messages = self.gemcut(verb, model, *ids, "-o", self.scratch / "gpu.npy", *flags).stderr
        return np.load(self.scratch / "gpu.npy")

    def logits(self, model, ids, *flags):
        return self.array("logits", model, [ids], *flags)

    def bench(self, model, *flags):
        (result,) = json.loads(self.gemcut("bench", model, "-r", 1, "--no-warmup", "-o", "json", *flags).stdout)
        return result

    def submissions(self):
        """Returns the submissions that the layer has logged since the last call."""
        lines = self.log.read_text().splitlines() if self.log.exists() else []
        self.log.unlink(missing_ok=True)
        return [json.loads(line) for line in lines]


@pytest.fixture
def on(gemcut, scratch):
    """on(name, settings) gives `gemcut` that GPU from then on. docs/test-platforms.md has the names and settings."""

    def choose(name, settings=""):
        if subprocess.run([RUN, name, "true"], check=False).returncode == NOT_INSTALLED:
            pytest.skip(f"the GPU {name} is not installed; see docs/test-platforms.md")
        return Gpu(gemcut, scratch, name, settings)

    return choose


@pytest.fixture(scope="session")
def for_vulkan(compiled):
    """for_vulkan(checkpoint, *flags) gives the artifact. A name means a tiny checkpoint."""
    return lambda checkpoint, *flags: compiled(FOLDER / checkpoint, "--device", "vulkan", *flags)
