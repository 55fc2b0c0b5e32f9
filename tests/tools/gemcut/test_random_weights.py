"""--random-weights, held to the checkpoints that it stands in for. random_weights_test.cc checks its numbers."""

import json
import shutil
import subprocess
from dataclasses import replace

import gguf
import model_headers
import numpy as np
import pytest
from dumps import spelled_out
from gguf_forms import convert
from packed_models import FOLDER as PACKED
from tiny_models import ENCODERS, FOLDER, NAMES, VARIANTS, TinyModel

QUICKLY = ("-p", 5, "-n", 2, "--no-warmup")
PACKED_NAMES = sorted(config.parent.name for config in PACKED.glob("*/config.json"))


def configs_of(folder, copy):
    shutil.copytree(folder, copy, ignore=shutil.ignore_patterns("*.safetensors", "*.npy", "ids.txt"))
    config = json.loads((copy / "config.json").read_text())
    if folder.parent == PACKED:  # Some of these do not say that their floats are bf16, as a released model does.
        (copy / "config.json").write_text(json.dumps(config | {"dtype": config.get("dtype") or "bfloat16"}))
    return copy


def header_of(file, copy):
    copy.write_bytes(file.read_bytes()[: gguf.GGUFReader(file).data_offset])
    return copy


def described(gemcut, *arguments):
    return json.loads(gemcut("inspect", *arguments, "--json").stdout)


def code_and_layout(gemcut, artifact):
    model = described(gemcut, artifact)
    return model["targets"], [section["checksum"] for section in model["sections"] if section["name"] != "weights"]


@pytest.fixture(scope="session")
def random_artifact(compiled, tmp_path_factory):
    return compiled(configs_of(FOLDER / "mistral", tmp_path_factory.mktemp("random") / "tiny"), "--random-weights")


@pytest.mark.parametrize(
    "folder",
    [FOLDER / name for name in NAMES + VARIANTS + ENCODERS] + [PACKED / name for name in PACKED_NAMES],
    ids=lambda folder: folder.name,
)
def test_a_config_implies_the_graph_of_its_checkpoint(gemcut, scratch, folder):
    def weights(*arguments):
        graph = spelled_out(gemcut("compile", *arguments, "--compile-to", "frontend").stdout)
        declared = [line.split() for line in graph.splitlines() if line.lstrip().startswith("gemcut.weight ")]
        # A vector compiles to f32, whatever it was stored as.
        return {words[1]: words[5:6] if "<1x" in words[5] else words[5:7] for words in declared}

    implied, stored = weights(configs_of(folder, scratch / "tiny"), "--random-weights"), weights(folder)
    if folder.name == "mlx_affine":  # Only the values of a module's scales show that it needs a factor.
        stored = {name: form for name, form in stored.items() if not name.endswith(".weight_scale")}
    assert implied == stored and len(stored) > 10


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("gemma4_moe", ("--quantize", "q4_0")),
        ("gpt2", ()),
        ("gemma4_e2b", ("--device", "vulkan")),
        ("mistral", ("--device", "metal")),
    ],
)
def test_a_config_gives_the_real_models_kernels_and_layouts(gemcut, compiled, scratch, name, flags):
    artifact = compiled(configs_of(FOLDER / name, scratch / name) / "config.json", "--random-weights", *flags)
    assert code_and_layout(gemcut, artifact) == code_and_layout(gemcut, compiled(FOLDER / name, *flags))


def test_a_gguf_header_gives_the_real_models_kernels_and_layouts(gemcut, compiled, scratch):
    whole = convert(TinyModel("mistral"), scratch, gguf.GGMLQuantizationType.Q8_0)
    header = header_of(whole, scratch / "header.gguf")
    assert "cut short" in gemcut.error("bench", header)
    artifact = compiled(header, "--random-weights")
    assert code_and_layout(gemcut, artifact) == code_and_layout(gemcut, compiled(whole))
    assert "tg2" in gemcut("bench", artifact, *QUICKLY, "-r", 1).stdout


@pytest.mark.parametrize(
    "folder",
    [FOLDER / "bert"]
    + [pytest.param(FOLDER / name, marks=pytest.mark.long) for name in NAMES + VARIANTS + ["embedding_gemma"]]
    + [pytest.param(PACKED / name, marks=pytest.mark.long) for name in PACKED_NAMES],
    ids=lambda folder: folder.name,
)
def test_every_family_runs(gemcut, scratch, folder):
    config = configs_of(folder, scratch / "tiny")
    if folder.name in ENCODERS:
        report = json.loads(gemcut("profile", config, "--random-weights", "-p", 9, "--no-ceilings", "--json").stdout)
        assert report["random_weights"] and report["entries"][0]["tokens"] == 9
    else:  # It fails on a logit that is not finite.
        assert "tg2" in gemcut("bench", config, "--random-weights", *QUICKLY, "-r", 1).stdout


def test_the_verbs_that_measure_say_that_the_weights_are_random(gemcut, compiled, random_artifact):
    for artifact, is_random in ((random_artifact, True), (compiled(FOLDER / "mistral"), False)):
        for verb, flags, as_json in (
            ("bench", (*QUICKLY, "-r", 1), ("-o", "json")),
            ("profile", (*QUICKLY, "--no-ceilings"), ("--json",)),
            ("inspect", ("--check",), ("--json",)),
        ):
            assert ("random" in gemcut(verb, artifact, *flags).stdout) == is_random
            report = json.loads(gemcut(verb, artifact, *flags, *as_json).stdout)
            assert (report[0] if verb == "bench" else report)["random_weights"] == is_random


@pytest.mark.parametrize(
    "command",
    [
        ("run", "Hi"),
        ("serve", "--port", 0),
        ("embed", "--ids", "1,2"),
        ("logits", "--ids", "1,2", "-o", "logits.npy"),
        ("perplexity", "--file", __file__),
        ("tokenize", "Hi"),
        ("verify", "--ids", "1,2"),
    ],
    ids=lambda command: command[0],
)
def test_the_verbs_that_give_results_refuse_them(gemcut, compiled, scratch, random_artifact, command):
    verb, *flags = command
    if verb == "embed":
        random_artifact = compiled(FOLDER / "bert", "--random-weights")
    assert "has random weights" in gemcut.error(verb, random_artifact, *flags, cwd=scratch)
    error = gemcut.error(verb, FOLDER / "mistral", "--random-weights", *flags, status=2, cwd=scratch)
    assert "--random-weights" in error and not list(gemcut.cache.glob("**/*.gemcut"))


def test_they_serve_as_no_draft_or_baseline(gemcut, artifact, random_artifact):
    assert "has random weights" in gemcut.error("run", artifact, "Hi", "--draft", random_artifact)
    assert "has random weights" in gemcut.error("perplexity", artifact, "-f", __file__, "--against", random_artifact)
    pair = (FOLDER / "gemma4_e2b", "--draft", FOLDER / "gemma4_e2b_assistant")
    assert "leave out --draft" in gemcut.error("compile", *pair, "--random-weights", status=2)


def test_the_cache_keeps_them_apart_from_the_real_model(gemcut, checkpoint):
    random = described(gemcut, checkpoint, "--random-weights")
    real = described(gemcut, checkpoint, "--check")
    assert random["random_weights"] and not real["random_weights"] and random["fingerprint"] != real["fingerprint"]
    assert described(gemcut, checkpoint, "--random-weights") == random
    assert gemcut("cache", "list").stdout.count("--random-weights") == 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"dtype": "int3"}, '"int3"'),
        ({"vocab_size": 0}, "vocab_size"),
        ({"quantization_config": {"quant_method": "hqq"}}, '"hqq"'),
        ({"quantization_config": {"quant_method": "fp8", "modules_to_not_convert": ["("]}}, "regular expression"),
        ({"quantization_config": {"quant_method": "modelopt", "quant_algo": "MIXED_PRECISION"}}, "mixed precision"),
    ],
)
def test_a_config_that_implies_no_model_is_refused(gemcut, scratch, change, cause):
    (scratch / "config.json").write_text(json.dumps(TinyModel("mistral").config | change))
    assert cause in gemcut.error("compile", scratch / "config.json", "--random-weights")


def test_weights_past_the_memory_are_refused_before_any_is_made(gemcut, scratch):
    sizes = {"model_type": "llama", "hidden_size": 256, "num_attention_heads": 2, "num_hidden_layers": 1}
    (scratch / "config.json").write_text(json.dumps(sizes | {"vocab_size": 1 << 22}))
    gemcut("compile", scratch / "config.json", "--random-weights", "-o", scratch / "huge.gemcut")
    assert (scratch / "huge.gemcut").stat().st_size < 4 << 20
    gemcut.prefix = ["sh", "-c", 'ulimit -v 4000000 && exec "$@"', "sh"]
    assert "the random weights take 8.6" in gemcut.error("bench", scratch / "huge.gemcut", *QUICKLY)


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "gigabytes"),
    [("gemma3-1b", 0.71), ("gemma3-4b", 2.48), ("gemma4-e2b", 2.72), ("mistral-7b", 4.37), ("gemma4-26b-a4b", 16.8)],
)
def test_the_benchmark_models_have_their_documented_sizes(gemcut, scratch, name, gigabytes):
    header = scratch / "header.gguf"
    header.write_bytes(model_headers.header(name, model_headers.MODELS[name]))
    tensors = described(gemcut, header, "--random-weights", "--fusions")["tensors"]
    assert sum(tensor["bytes"] for tensor in tensors) / 1e9 == pytest.approx(gigabytes, rel=0.01)


@pytest.mark.parametrize(
    "name", ["gemma3-4b", *(pytest.param(name, marks=pytest.mark.long) for name in ("gemma4-e2b", "gemma4-26b-a4b"))]
)
def test_a_header_becomes_a_whole_file_with_ordinary_logits(gemcut, scratch, logits_of, name):
    small = replace(model_headers.MODELS[name], hidden=256, feed_forward=96, heads=2, kv_heads=1, vocabulary=1000)
    if small.experts:
        small = replace(small, experts=8, chosen_experts=2, expert_width=64)
    header, whole = scratch / "header.gguf", scratch / "whole.gguf"
    header.write_bytes(model_headers.header(name, small, layers=6))
    command = [gemcut.program.with_name("gemcut-random-gguf"), header, whole]
    subprocess.run(command, check=True)
    for tensor in gguf.GGUFReader(whole).tensors:
        if len(tensor.shape) > 1:
            rows = gguf.dequantize(tensor.data, tensor.tensor_type).reshape(-1, tensor.shape[0])
            assert len(np.unique(rows, axis=0)) == len(rows) and 0.08 < rows.std() * rows.shape[1] ** 0.5 < 4
    logits = logits_of(whole, range(20))
    assert 0.5 < logits.std() < 2 and len(np.unique(logits[-1])) > 995
    assert b"exists" in subprocess.run(command, capture_output=True, check=False).stderr


def test_a_wrong_verb_or_file_is_told_the_right_one(gemcut, scratch, random_artifact):
    assert "`gemcut profile`" in gemcut.error("embed", random_artifact, "--ids", "1,2")
    assert "compile it with --device" in gemcut.error("tune", random_artifact)
    (scratch / "config (1).json").write_bytes((FOLDER / "mistral/config.json").read_bytes())
    assert "rename it to config.json" in gemcut.error("inspect", scratch / "config (1).json", "--random-weights")
