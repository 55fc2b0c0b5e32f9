"""Fixtures for the tests that run the built programs, which are in $GEMCUT_BIN or build/bin."""

import functools
import itertools
import os
import shutil
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest
from quantized_models import write_quantized

ROOT = Path(__file__).resolve().parent.parent
BIN = Path(os.environ.get("GEMCUT_BIN", ROOT / "build" / "bin")).resolve()


class Gemcut:
    """Runs `gemcut` offline, with caches of its own and no GPU."""

    def __init__(self, home):
        self.program = BIN / "gemcut"
        self.prefix = []  # A command that starts it.
        self.cache = home / "cache" / "gemcut"
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "HUGGING"))}
        self.env = inherited | {
            "XDG_CACHE_HOME": str(home / "cache"),
            "HF_HOME": str(home / "huggingface"),
            "HF_HUB_OFFLINE": "1",
            "GEMCUT_NO_TUNING": "1",
            "GEMCUT_NO_METAL": "1",
            "VK_ICD_FILENAMES": os.devnull,
            "VK_DRIVER_FILES": os.devnull,
        }

    def command(self, *arguments):
        return [*map(str, [*self.prefix, self.program, *arguments])]

    def __call__(self, *arguments, status=0, stdin=b"", **options):
        """Runs one command to its end, checks the exit status, and gives its `stdout` and `stderr` as text."""
        result = subprocess.run(
            self.command(*arguments),
            input=stdin,
            env=self.env,
            capture_output=True,
            timeout=900,
            check=False,
            **options,
        )
        result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
        assert result.returncode == status, result.stderr
        return result

    def error(self, *arguments, status=1, **options):
        """Runs a command that must fail with one error, which has a cause and a remedy, and gives that error."""
        lines = self(*arguments, status=status, **options).stderr.splitlines()
        errors = [line for line in lines if line.startswith("gemcut: error: ")]
        assert errors == lines[-1:] and errors, lines
        assert "; " in errors[0]
        return errors[0]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if sys.platform != "linux" and (mark := item.get_closest_marker("linux")):
            item.add_marker(pytest.mark.skip(reason=f"only Linux has {mark.args[0]}"))
        if item.path.is_relative_to(ROOT / "tests" / "gpus"):
            item.add_marker("extra")


@pytest.fixture
def scratch(tmp_path):
    """A fresh folder whose name has a space and an accent, as users' folders do."""
    folder = tmp_path / "mes modèles"
    folder.mkdir()
    return folder


@pytest.fixture
def gemcut(scratch):
    """The program, with empty caches."""
    return Gemcut(scratch)


@pytest.fixture(scope="session")
def shared_gemcut(tmp_path_factory):
    """The program, with a cache that the whole run shares, so that each checkpoint compiles once."""
    return Gemcut(tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The `prefix` that the build was installed into, and an `env` in which its programs and library are found."""
    home = tmp_path_factory.mktemp("installed")
    prefix, env = home / "prefix", Gemcut(home).env
    subprocess.run(["cmake", "--install", BIN.parent, "--prefix", prefix, "--strip"], capture_output=True, check=True)
    paths = {"PKG_CONFIG_PATH": "lib/pkgconfig", "LD_LIBRARY_PATH": "lib", "CMAKE_PREFIX_PATH": ""}
    env |= {name: str(prefix / path) for name, path in paths.items()} | {"PATH": f"{prefix / 'bin'}:{env['PATH']}"}
    # Go's cache holds the paths that pkg-config gave, so it must not outlive the prefix.
    env |= {"GOCACHE": str(home / "go-cache"), "GOFLAGS": "-buildvcs=false"}
    env = {name: value for name, value in env.items() if not name.startswith("VK_")}
    return types.SimpleNamespace(prefix=prefix, env=env)


@pytest.fixture(scope="session")
def fixtures():
    return ROOT / "tests" / "fixtures"


@pytest.fixture(scope="session")
def shared_data():
    """The public test data beside the checkout."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("../shared/data is absent")
    return folder


@pytest.fixture(scope="session")
def compiled(shared_gemcut, tmp_path_factory):
    """compiled(checkpoint, *flags) gives the artifact, which is made once in a run."""
    folder = tmp_path_factory.mktemp("artifacts")
    numbers = itertools.count()

    @functools.cache
    def compile_once(checkpoint, *flags):
        artifact = folder / f"{next(numbers)}-{checkpoint.stem}.gemcut"
        shared_gemcut("compile", checkpoint, "-o", artifact, *flags)
        return artifact

    return compile_once


@pytest.fixture
def logits_of(shared_gemcut, scratch):
    """logits_of(artifact, ids, *flags) gives f32 [tokens, vocabulary]."""

    def run(artifact, ids, *flags):
        output = scratch / "logits.npy"
        shared_gemcut("logits", artifact, "--ids", ",".join(map(str, ids)), "-o", output, *flags)
        logits = np.load(output)
        output.unlink()
        assert logits.dtype == np.float32
        return logits

    return run


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def downloaded(gemcut, name):
    """Gives back the name of a trained model, which `gemcut` then finds in the user's own Hugging Face cache."""
    download = subprocess.run(gemcut.command("inspect", name), capture_output=True, text=True, check=False)
    if download.returncode != 0:
        pytest.skip(f"{name} cannot be downloaded: {download.stderr}")
    home = os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "huggingface")
    gemcut.env |= {"HF_HOME": home} | {key: value for key, value in os.environ.items() if key.startswith("HF_")}
    return name


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """trained(name) gives a `gemcut` that has that model, with a cache that the whole run shares, and the name."""
    gemcut = Gemcut(tmp_path_factory.mktemp("trained"))
    return lambda name: (gemcut, downloaded(gemcut, name))


@pytest.fixture
def smollm2(gemcut):
    return downloaded(gemcut, "HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.fixture
def minilm(gemcut):
    return downloaded(gemcut, "sentence-transformers/all-MiniLM-L6-v2")


@pytest.fixture(scope="session")
def quantized_gguf(tmp_path_factory):
    """quantized_gguf(name, dequantized=False) gives the file of one of quantized_models.MODELS, written once."""
    return functools.cache(functools.partial(write_quantized, tmp_path_factory.mktemp("quantized")))
