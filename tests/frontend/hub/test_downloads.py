"""The program against a hub, with real checkpoints, and beside huggingface_hub."""

import json
import shutil

import gguf
import numpy as np
import pytest
from gguf_forms import convert
from talker import write_talker
from tiny_models import TinyAssistant, TinyModel, with_vocabulary

MIB = 1 << 20


def cached_files(scratch):
    return {file.name for file in scratch.glob("**/models--acme--tiny/snapshots/*/*")}


def add_gguf(hub, name, model, keep=lambda tensor: True):
    def arrange(tensors):
        for tensor in [tensor for tensor in tensors if not keep(tensor)]:
            del tensors[tensor]

    convert(model, hub.folder, arrange=arrange).rename(hub.folder / name)


def add_large_gguf(hub, architecture, kind=None):
    """A header of 2 MiB before 8 MiB of weights."""
    writer = gguf.GGUFWriter(hub.folder / "large-Q4_0.gguf", architecture)
    if kind:
        writer.add_type(kind)
    writer.add_token_list(["x" * 1016] * 2048)
    writer.add_tensor("token_embd.weight", np.zeros((2048, 1024), np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"model_type": "falcon"}, '"falcon"'), ({"quantization_config": {"quant_method": "hqq"}}, '"hqq"')],
)
def test_a_config_is_refused_before_the_weights_come_but_may_tokenize(gemcut, hub, scratch, change, cause):
    shutil.copytree(write_talker(scratch / "talker"), hub.folder, dirs_exist_ok=True)
    config = hub.folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    error = gemcut.error("run", "acme/tiny", "Hi")
    assert "acme/tiny/config.json" in error and cause in error
    assert list(hub.sent) == ["config.json"]
    assert gemcut("tokenize", "acme/tiny", "Hi").stdout == gemcut("tokenize", scratch / "talker", "Hi").stdout
    assert "model.safetensors" not in hub.sent


def test_mistrals_own_layout_is_checked_by_its_params_before_the_weights_come(gemcut, hub, fixtures):
    shutil.copytree(fixtures / "packed/consolidated", hub.folder, dirs_exist_ok=True)
    params = hub.folder / "params.json"
    params.write_text(json.dumps(json.loads(params.read_text()) | {"kv_lora_rank": 512}))
    error = gemcut.error("run", "acme/tiny", "Hi")
    assert "acme/tiny/params.json" in error and '"kv_lora_rank"' in error
    assert list(hub.sent) == ["params.json"]


def test_mistrals_own_layout_compiles_from_the_hub(gemcut, hub, fixtures):
    shutil.copytree(fixtures / "packed/consolidated", hub.folder, dirs_exist_ok=True)
    assert "layers.3.attention.wq" in gemcut("compile", "acme/tiny", "--compile-to", "frontend").stdout
    assert set(hub.sent) == {"params.json", "consolidated.safetensors"}


def test_an_adapter_beside_its_base_is_refused_before_the_weights_come(gemcut, hub, fixtures):
    shutil.copytree(fixtures / "models/mistral", hub.folder, dirs_exist_ok=True)
    (hub.folder / "adapter_config.json").write_text('{"peft_type": "LORA"}')
    assert "adapter" in gemcut.error("inspect", "acme/tiny")
    assert "model.safetensors" not in hub.sent


@pytest.mark.parametrize(
    ("architecture", "kind", "cause"), [("falcon", None, '"falcon"'), ("llama", "adapter", "LoRA")]
)
def test_a_gguf_file_is_refused_by_its_header(gemcut, hub, architecture, kind, cause):
    add_large_gguf(hub, architecture, kind)
    error = gemcut.error("run", "acme/tiny", "Hi")
    assert "large-Q4_0.gguf of acme/tiny" in error and cause in error
    assert hub.sent == {"large-Q4_0.gguf": 4 * MIB}


def test_halves_and_drafters_with_better_names_are_passed_over(gemcut, hub, scratch):
    model = TinyModel("gemma4_e2b")
    add_gguf(hub, "the-whole-model-F32.gguf", model)
    add_gguf(hub, "a-F32.gguf", model, keep=lambda tensor: tensor.startswith("per_layer_token_embd"))
    add_gguf(hub, "b-F16.gguf", model, keep=lambda tensor: not tensor.startswith("per_layer_token_embd"))
    add_gguf(hub, "c-Q4_0.gguf", TinyAssistant("gemma4_e2b"))
    gemcut("inspect", "acme/tiny")
    assert cached_files(scratch) == {"the-whole-model-F32.gguf"}
    assert "per_layer_token_embd" in gemcut.error("inspect", "acme/tiny:b-F16.gguf")
    gemcut.env["HF_HUB_OFFLINE"] = "1"
    gemcut("inspect", "hf.co/acme/tiny")


def test_a_split_model_passes_by_the_headers_of_all_its_parts(gemcut, hub, scratch):
    convert(TinyModel("gemma3"), hub.folder, parts=3)
    gemcut("inspect", "acme/tiny")
    assert len(cached_files(scratch)) == 3


def test_a_mistyped_path_is_reported_as_one(gemcut, scratch):
    (scratch / "models").mkdir()
    assert "there is no model at models/typo," in gemcut.error("run", "models/typo", "Hi", cwd=scratch)


@pytest.mark.parametrize("first", ["gemcut", "huggingface_hub"])
def test_huggingface_hub_and_gemcut_use_each_others_cache(gemcut, hub, scratch, fixtures, first):
    library = pytest.importorskip("huggingface_hub")
    shutil.copytree(fixtures / "models/gemma3", hub.folder, dirs_exist_ok=True)
    cache = gemcut.env["HF_HOME"] + "/hub"
    options = {"revision": "refs/pr/3", "cache_dir": cache, "endpoint": hub.endpoint, "token": False}
    options["allow_patterns"] = ["config.json", "generation_config.json", "model*"]

    if first == "gemcut":
        gemcut("inspect", "acme/tiny@refs/pr/3")
        library.snapshot_download("acme/tiny", local_files_only=True, **options)
    library.snapshot_download("acme/tiny", **options)
    for offline in "10":
        gemcut.env["HF_HUB_OFFLINE"] = offline
        gemcut("inspect", "acme/tiny@refs/pr/3")
    assert hub.sent == {path: (hub.folder / path).stat().st_size for path in cached_files(scratch)}

    scan = library.scan_cache_dir(cache)
    assert not scan.warnings
    assert [list(repository.refs) for repository in scan.repos] == [["refs/pr/3"]]


def test_a_tensor_type_is_refused_by_the_header(gemcut, hub, scratch):
    file = convert(TinyModel("mistral"), hub.folder)
    tensor = next(tensor for tensor in gguf.GGUFReader(file, "r+").tensors if tensor.name == "blk.0.attn_q.weight")
    tensor.field.parts[4][0] = gguf.GGMLQuantizationType.I64
    assert "i64" in gemcut.error("inspect", "acme/tiny")
    assert not cached_files(scratch)


def inspect_random(gemcut, name):
    return json.loads(gemcut("inspect", name, "--random-weights", "--fusions", "--json").stdout)


def test_random_weights_need_only_a_folders_configs(gemcut, hub, fixtures):
    shutil.copytree(fixtures / "models/embedding_gemma", hub.folder, dirs_exist_ok=True)
    (hub.folder / "tokenizer.json").write_text("{}")
    model = inspect_random(gemcut, "acme/tiny")
    assert model["name"] == "tiny" and "dense.1.weight" in [tensor["name"] for tensor in model["tensors"]]
    assert {path.split("/")[-1] for path in hub.sent} == {"config.json", "modules.json"}


@pytest.mark.parametrize("parts", [1, 3])
def test_random_weights_need_only_a_gguf_files_header(gemcut, hub, scratch, parts):
    model = with_vocabulary(TinyModel("mistral"), 40000)
    first = convert(model, hub.folder, parts=parts)
    size = sum(file.stat().st_size for file in hub.folder.iterdir())
    described = inspect_random(gemcut, "acme/tiny")
    assert described["tensors"] == json.loads(gemcut("inspect", first, "--json").stdout)["tensors"]
    assert sum(hub.sent.values()) < 1.2 * MIB < size / 4 and not cached_files(scratch)

    gemcut.env["HF_HUB_OFFLINE"] = "1"
    assert inspect_random(gemcut, "acme/tiny") == described
    assert "not wholly" in gemcut.error("inspect", "acme/tiny")

    gemcut.env["HF_HUB_OFFLINE"] = "0"
    assert not json.loads(gemcut("inspect", "acme/tiny", "--json").stdout)["random_weights"]
    hub.sent.clear()
    assert inspect_random(gemcut, "acme/tiny") == described and not hub.sent
