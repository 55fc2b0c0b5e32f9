import os
import subprocess

import pytest
from talker import write_talker


@pytest.fixture
def checkpoint(scratch):
    """A tiny chat model's folder, which the test may change."""
    return write_talker(scratch / "petit modèle")


@pytest.fixture(scope="session")
def artifact(shared_gemcut, tmp_path_factory):
    """The same model, compiled."""
    folder = tmp_path_factory.mktemp("déjà compilé")
    shared_gemcut("compile", write_talker(folder / "talker"), "-o", folder / "talker.gemcut")
    return folder / "talker.gemcut"


def downloaded(gemcut, name):
    """Gives back the name of a trained model, which `gemcut` then finds in the user's own Hugging Face cache."""
    download = subprocess.run(gemcut.command("inspect", name), capture_output=True, text=True, check=False)
    if download.returncode != 0:
        pytest.skip(f"{name} cannot be downloaded: {download.stderr}")
    home = os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "huggingface")
    gemcut.env |= {"HF_HOME": home} | {key: value for key, value in os.environ.items() if key.startswith("HF_")}
    return name


@pytest.fixture
def smollm2(gemcut):
    return downloaded(gemcut, "HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.fixture
def minilm(gemcut):
    return downloaded(gemcut, "sentence-transformers/all-MiniLM-L6-v2")
