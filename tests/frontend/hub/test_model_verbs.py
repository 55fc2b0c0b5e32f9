"""`gemcut pull`, `list` and `rm`, short names, and adapters from a hub."""

import json
import shutil

import huggingface_hub
import numpy as np
from gguf_forms import convert
from served import CHAT, HELLO, refusal, serving
from server_process import Server
from talker import write_talker
from tiny_adapters import ADAPTERS, TinyAdapter
from tiny_models import FOLDER, TinyModel


def listed(gemcut):
    return {model["name"]: model for model in json.loads(gemcut("list", "--json").stdout)}


def test_pull_fetches_then_updates_and_rm_leaves_nothing(gemcut, hub, scratch):
    shutil.copytree(write_talker(scratch / "talker"), hub.folder, dirs_exist_ok=True)
    assert "gemcut pull" in gemcut("list").stderr
    assert gemcut("pull", "acme/tiny").stdout == "acme/tiny is downloaded\n"
    assert listed(gemcut)["acme/tiny"]["bytes"] == sum(hub.sent.values())
    assert gemcut("pull", "acme/tiny").stdout == "acme/tiny is up to date\n"
    assert len(gemcut("run", "acme/tiny", "Hi", "-n", 9, "--temp", 0).stdout) > 9

    hub.sent.clear()
    (hub.folder / "chat_template.jinja").write_text("{{ raise_exception('updated') }}")
    gemcut("run", "acme/tiny", "Hi", "-n", 1)
    assert gemcut("pull", "acme/tiny").stdout == "acme/tiny is updated\n" and list(hub.sent) == ["chat_template.jinja"]
    assert "updated" in gemcut.error("run", "acme/tiny", "Hi", "-n", 1)
    assert listed(gemcut)["acme/tiny"]["compiled_bytes"] > 0 and "hf.co/acme/tiny" in gemcut("list").stdout

    assert "gemcut list" in gemcut.error("rm", "acme/tiny", "acme/other") and listed(gemcut)
    gemcut("rm", "acme/tiny")
    assert not list(scratch.glob("huggingface/hub/models--*")) and not list(gemcut.cache.glob("*.gemcut"))
    gemcut.env["HF_HUB_OFFLINE"] = "1"
    assert "HF_HUB_OFFLINE" in gemcut.error("pull", "acme/tiny")


def test_short_names_choose_quants_and_rm_takes_only_the_one_named(gemcut, hub, scratch):
    for quant, model in [("Q4_K_M", "gemma3"), ("Q8_0", "gemma2")]:
        convert(TinyModel(model), hub.folder).rename(hub.folder / f"model-{quant}.gguf")
    (hub.folder / "README.md").write_text("Fetched by another tool")
    repository, cache = "ggml-org/gemma-3-4b-it-GGUF", scratch / "huggingface" / "hub"
    gemcut("pull", "gemma3", "gemma3:4b-q8_0")
    readme = huggingface_hub.hf_hub_download(repository, "README.md", endpoint=hub.endpoint, cache_dir=cache)
    assert list(listed(gemcut)) == ["gemma3:4b", "gemma3:4b-q8_0"]
    assert "gemma3:270m" in gemcut.error("run", "gemma3:5b", "Hi")
    assert "several models" in gemcut.error("rm", repository)
    gemcut("rm", "gemma3:4b")
    assert list(listed(gemcut)) == ["gemma3:4b-q8_0"]
    gemcut("rm", repository)
    (left,) = huggingface_hub.scan_cache_dir(cache).repos
    assert left.nb_files == 1 and readme.endswith("README.md") and len(list(left.repo_path.glob("blobs/*"))) == 1


def test_rm_of_the_users_own_checkpoint_removes_only_what_was_compiled(gemcut, scratch):
    folder = write_talker(scratch / "mine")
    gemcut("compile", folder)
    assert not listed(gemcut)["mine"]["downloaded"]
    assert "stays" in gemcut("rm", "mine").stdout
    assert not listed(gemcut) and list(folder.glob("*.safetensors"))


def test_a_request_never_starts_a_download(gemcut, hub, scratch):
    adapter = TinyAdapter("llama")
    adapter.config["base_model_name_or_path"] = "acme/base"
    adapter.save(hub.folder)
    huggingface_hub.snapshot_download("acme/tuned", endpoint=hub.endpoint, cache_dir=scratch / "huggingface" / "hub")
    shutil.copytree(write_talker(scratch / "talker", source=FOLDER / "llama"), hub.folder, dirs_exist_ok=True)
    for file in hub.folder.glob("adapter_*"):
        file.unlink()
    hub.sent.clear()
    with Server(gemcut.command("serve"), gemcut.env) as server:
        refusal(server, CHAT, HELLO | {"model": "acme/base"}, 404)
        assert "base cannot be opened" in refusal(server, CHAT, HELLO | {"model": "acme/tuned"}, 500)["message"]
        assert not hub.sent
        gemcut("pull", "acme/base")
        tuned = server.post(CHAT, HELLO | {"model": "acme/tuned", "logprobs": True})["choices"]
    with serving(gemcut, "acme/base", "--lora", adapter.folder) as server:
        assert server.post(CHAT, HELLO | {"logprobs": True})["choices"] == tuned


def test_lora_takes_a_repository_in_either_format(gemcut, hub, compiled, scratch):
    def logits(adapter):
        flags = ["--ids", "1,2,3", "-o", scratch / "out.npy", "--lora", adapter]
        gemcut("logits", compiled(FOLDER / "llama", "--lora-rank", 16), *flags)
        return np.load(scratch / "out.npy")

    assert "no LoRA adapter" in gemcut.error("bench", FOLDER / "llama", "--lora", "acme/empty")
    shutil.copy(ADAPTERS / "llama.gguf", hub.folder)
    assert np.array_equal(logits("acme/gguf"), logits(ADAPTERS / "llama.gguf"))
    shutil.copytree(ADAPTERS / "llama", hub.folder, dirs_exist_ok=True)
    assert np.array_equal(logits("acme/peft"), logits(ADAPTERS / "llama"))
