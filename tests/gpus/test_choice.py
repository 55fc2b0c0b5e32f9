"""The choice of device, its notices, and offloading to the CPU."""

import json
import re
import subprocess
from typing import Any

import pytest
from packed_models import PackedModel
from tiny_models import DEFAULT, FOLDER, TinyModel, assert_close

MODEL = TinyModel("mistral")
BRIEFLY = ("-p", 0, "-n", 1)


def run(gemcut, model, *flags):
    """The device that ran it, and the lines that explain why."""
    result = gemcut("bench", model, *BRIEFLY, "-r", 1, "-o", "json", *flags)
    reasons = [line.removeprefix("gemcut: ") for line in result.stderr.splitlines() if "compiling" not in line]
    return re.search(r'"device": "(.*)"', result.stdout)[1], reasons


@pytest.mark.linux("ldd")
def test_the_program_needs_no_vulkan_loader(gemcut):
    assert "vulkan" not in subprocess.run(["ldd", gemcut.program], capture_output=True, text=True, check=True).stdout
    listed = gemcut("devices").stdout
    assert re.match(r"cpu +\w+, \d+ threads\n +memory: ", listed)
    assert re.search(r"vulkan +none: there is no Vulkan", listed)


@pytest.mark.linux("LD_LIBRARY_PATH")
def test_a_loader_that_cannot_be_opened_leaves_the_cpu(gemcut, scratch):
    for name in ("libvulkan.so.1", "libvulkan.so"):
        (scratch / name).write_text("This is no library, and the search for one ends here." * 9)
    gemcut.env["LD_LIBRARY_PATH"] = str(scratch)
    assert run(gemcut, MODEL.folder) == (
        "cpu",
        ["using the CPU: there is no Vulkan loader (libvulkan.so.1, or vulkan-1.dll)"],
    )


@pytest.mark.parametrize(
    ("gpu", "features"),
    [
        ("least", "16 KiB of shared memory"),
        ("debian", "subgroups of 8, 32 KiB of shared memory"),
        ("wide", "subgroups of 16, integer dot products, 32 KiB of shared memory"),
        (
            "matrices",
            "subgroups of 8, integer dot products, 8x8x8 matrices, 8x8x8 int8 matrices, 32 KiB of shared memory",
        ),
    ],
)
def test_devices_lists_a_gpus_memory_and_features(on, gpu, features):
    listed = on(gpu).gemcut("devices").stdout
    assert re.search(
        rf"vulkan:0 +llvmpipe.*software.*\n.*driver.*\n +memory: .* free of .*\n +features: {features}\n", listed
    )


def test_a_software_driver_is_never_chosen_by_itself(on):
    device, (reason,) = run(on("debian", "idle").gemcut, MODEL.folder)
    assert device == "cpu"
    assert re.fullmatch(r"using the CPU: vulkan:0 \(llvmpipe.*\) is a software driver", reason)


def plant_rates(gemcut: Any, products: float, bandwidth: float) -> None:
    """Makes the GPU's stored rates these multiples of the CPU's."""
    files = {json.loads(file.read_text())["device"]: file for file in (gemcut.cache / "rates").iterdir()}
    rates = json.loads(files["cpu"].read_text())
    planted = {name: rate * products for name, rate in rates.items() if name.endswith("products")}
    files["vulkan"].write_text(json.dumps(planted | {"bytes": rates["bytes"] * bandwidth, "device": "vulkan"}))


def test_a_real_gpu_is_chosen_if_the_model_fits_and_it_measures_faster(on, compiled):
    gemcut = on("debian", "discrete").gemcut
    _, (testing, measuring, reason) = run(gemcut, MODEL.folder)
    assert testing.startswith("testing vulkan:0") and measuring.startswith("measuring vulkan:0")
    assert re.search(r"measured [\d.]+ times the CPU's multiply-adds and [\d.]+ times its bandwidth", reason)

    for model in (MODEL.folder, compiled(MODEL.folder, "--device", "vulkan,cpu", *DEFAULT.flags, "--cpu", "native")):
        plant_rates(gemcut, 0.5, 1.2)
        device, (reason,) = run(gemcut, model)
        assert device == "cpu" and "is slower, having measured 0.50 times" in reason
        assert run(gemcut, model, "--device", "vulkan") == ("vulkan:0", [])
        plant_rates(gemcut, 4, 0.9)
        device, (reason,) = run(gemcut, model)
        assert device == "vulkan:0" and "measured 4.00 times the CPU's multiply-adds and 0.90 times" in reason
    assert run(gemcut, MODEL.folder, "--device", "cpu") == ("cpu", [])

    device, (reason,) = run(on("debian", "idle discrete heap=200000").gemcut, MODEL.folder)
    assert device == "cpu" and reason.startswith("using the CPU: the model needs about")


def test_one_artifact_for_any_machine_says_why_it_fell_back(on, gemcut, compiled):
    artifact = compiled(MODEL.folder, "--device", "vulkan,cpu", *DEFAULT.flags, "--cpu", "native")
    device, (reason,) = run(gemcut, artifact)
    assert device == "cpu" and reason.startswith("running on the CPU: there is no Vulkan")
    for settings, cause in [
        ("", "is a software driver"),
        ("discrete shared=1024", "shared memory"),
        ("discrete heap=99999", "the model needs"),
    ]:
        device, (reason,) = run(on("debian", f"idle {settings}").gemcut, artifact)
        assert device == "cpu" and cause in reason
    device, (testing, reason) = run(on("debian", "idle discrete").gemcut, artifact)
    assert device == "cpu" and testing.startswith("testing") and "failed `gemcut devices --self-test`" in reason
    assert run(on("debian", "idle").gemcut, artifact, "--device", "vulkan:0") == ("vulkan:0", [])


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        (("--device", "vulkan:7"), 1, "there is no vulkan:7; choose one that `gemcut devices` lists"),
        (("--device", "metal"), 1, "there is no Metal, which only macOS has"),
        (("--device", "cpu:0"), 2, 'no device named "cpu:0"'),
        (("--device", "cuda"), 2, 'no device named "cuda"'),
        (("--device", "vulkan,vulkan:0"), 2, "twice"),
        (("--device", "cpu", "--gpu-layers", 1), 2, "do not apply to --device cpu"),
        (("--device", "vulkan", "--gpu-memory", "lots"), 2, "lots"),
        (("--device", "vulkan", "--gpu-memory", "1kB"), 1, "the least share of the model needs about"),
    ],
)
def test_a_wrong_choice_is_refused(on, flags, status, cause):
    assert cause in on("debian").gemcut.error("bench", MODEL.folder, *flags, status=status)


def test_a_gpu_that_was_asked_for_has_no_fallback(gemcut, for_vulkan, compiled):
    for model in (MODEL.folder, for_vulkan("mistral", *DEFAULT.flags)):
        assert "there is no Vulkan" in gemcut.error("bench", model, *BRIEFLY, "--device", "vulkan")
    assert "and not for vulkan" in gemcut.error("bench", compiled(MODEL.folder), *BRIEFLY, "--device", "vulkan")


def test_shared_kv_stays_with_its_readers(gemcut, scratch):
    compile_with = (
        "compile",
        FOLDER / "gemma4_e2b",
        "-o",
        scratch / "out.gemcut",
        "--device",
        "vulkan",
        "--gpu-layers",
    )
    assert "takes 2 of 7 layers, and the CPU the rest: a KV cache stays" in gemcut(*compile_with, 5).stderr


def long(*values):
    return pytest.param(*values, marks=pytest.mark.long)


@pytest.mark.parametrize(
    ("name", "flags", "said"),
    [
        ("mixtral", ("--gpu-memory", "1290kB"), "takes 2 of 2 layers, with the experts of 1"),
        long("gemma3", ("--gpu-layers", 3), ""),
        long("gemma4_e2b", ("--gpu-layers", 5), "takes 2 of 7 layers"),
        long("gemma4_moe", ("--gpu-layers", 1), ""),
        long("gpt2", ("--gpu-layers", 1), ""),
    ],
)
def test_an_offloaded_model_matches_transformers(on, name, flags, said):
    model, gpu = TinyModel(name), on("dots")
    logits = gpu.logits(model.folder, model.ids, "--device", "vulkan", "--prefill", 100, *flags)
    assert said in gpu.messages
    assert any("dispatch" in command for one in gpu.submissions() for command in one["commands"])
    assert_close(logits, model.logits, DEFAULT.tolerance)


def test_the_plan_counts_the_kv_cache_of_the_profile_that_is_compiled(gemcut, scratch):
    def need(*flags):
        flags = ("--device", "vulkan,cpu", "--gpu-memory", "1kB", *flags)
        error = gemcut.error("compile", PackedModel("mobile_qat").folder, "-o", scratch / "out", *flags)
        return error.split("needs about ")[1].split(" with")[0]

    (scratch / "profile.json").write_text('{"base": "qat-prefill"}')
    f32 = need("--kv", "f32")
    assert need() == need("--profile", "qat-prefill") == need("--profile", scratch / "profile.json") == f32
    assert need("--profile", "default") == need("--kv", "f16") != f32
