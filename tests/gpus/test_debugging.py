"""gemcut verify and gemcut profile on GPUs."""

import json

import pytest
from planted import assert_right, fault_in, with_edit, with_swapped_nibbles
from tiny_models import ENCODERS, FOLDER, NAMES, VARIANTS

MISTRAL = FOLDER / "mistral"
LONG = pytest.mark.long


@pytest.mark.parametrize(
    ("gpu", "name", "flags"),
    [
        ("matrices", "mistral", ("--quantize", "q4_0", "--kv", "int8")),
        pytest.param("wide", "gemma4_moe", ("--quantize", "q8_0", "--kv", "fp8", "--gpu-layers", 2), marks=LONG),
        pytest.param("least", "gemma2", ("--profile", "precise"), marks=LONG),
        pytest.param("metal", "mistral", ("--quantize", "q4_0"), marks=LONG),
        *(pytest.param("matrices", name, (), marks=LONG) for name in NAMES + VARIANTS),
    ],
)
def test_right_shaders_raise_no_alarm(on, gpu, name, flags):
    device = "metal" if gpu == "metal" else "vulkan"
    ids = ",".join(str(i * 7 % 90) for i in range(40))
    report = assert_right(
        on(gpu).gemcut, FOLDER / name, "--device", device, *flags, "--ids", ids, "--from-position", 20
    )
    assert report["device"].startswith(device)


@LONG
@pytest.mark.parametrize("name", ENCODERS)
def test_right_shaders_of_encoders_raise_no_alarm(on, name):
    assert_right(on("dots").gemcut, FOLDER / name, "--device", "vulkan")


def test_a_swapped_nibble_in_a_plane(on, for_vulkan, scratch):
    gemcut = on("debian").gemcut
    original = for_vulkan("mistral", "--quantize", "q4_0")
    artifact = with_swapped_nibbles(gemcut, original, scratch / "a.gemcut", "layers.0.self_attn.v_proj.weight")
    fault = fault_in(gemcut, artifact, "--source", MISTRAL, "--decode", 0)
    assert (fault["kind"], fault["value"], fault["op"]) == ("kernel", "layer0.v", "linear")


def test_a_shaders_window_that_is_off_by_one(on, scratch):
    gemcut = on("debian").gemcut
    checkpoint = FOLDER / "gemma2"
    flags = (lambda _, line: line.replace("window 8", "window 7"), "--device", "vulkan")
    artifact = with_edit(gemcut, checkpoint, scratch / "a.gemcut", *flags)
    fault = fault_in(gemcut, artifact, "--source", checkpoint, "--unedited", "--decode", 0)
    assert (fault["op"], fault["layer"], fault["position"]) == ("attention", 0, 7)


@pytest.mark.parametrize(("planted", "kind"), [("lost_barrier=5", "barrier"), ("no_shader_barrier", "kernel")])
def test_a_missing_barrier(on, compiled, planted, kind):
    artifact = compiled(MISTRAL, "--device", "metal", "--profile", "default")
    fault = fault_in(on("metal", f"plant_{planted}").gemcut, artifact, "--source", MISTRAL, "--ids", 2, "--decode", 0)
    assert fault["kind"] == kind
    assert kind == "kernel" or "%cache1" in fault["cause"]  # The fifth barrier is in layer 0, after its cache's write.


def test_a_driver_that_drops_its_work(on, for_vulkan):
    artifact = for_vulkan("mistral", "--quantize", "q4_0")
    fault = fault_in(on("debian", "idle").gemcut, artifact, "--source", MISTRAL, "--decode", 0)
    assert (fault["dispatch"], fault["op"], fault["element"]["actual"]) == (0, "gather", "NaN")


@pytest.mark.parametrize(("gpu", "flags"), [("matrices", ("--gpu-layers", 1)), pytest.param("least", (), marks=LONG)])
def test_a_profile_has_the_gpus_own_times_and_ceilings(on, gpu, flags):
    arguments = ("profile", MISTRAL, "--device", "vulkan", *flags, "-p", 0, "-n", 2, "--json")
    report = json.loads(on(gpu).gemcut(*arguments).stdout)
    assert [label.split(" ")[0] for label in report["ceilings"]] == ["cpu", "vulkan:0"][not flags :]
    assert all(most["bytes"] > 0 and most["integer_multiply_adds"] > 0 for most in report["ceilings"].values())
    (decode,) = report["entries"]
    assert all(dispatch["seconds"] > 0 and dispatch["runs"] == 2 for dispatch in decode["dispatches"])
    assert decode["total"]["seconds"] <= decode["seconds"]


def test_a_profile_on_metal_has_the_time_of_each_dispatch_without_the_gaps(on, compiled):
    """The stand-in's clock gives each launch the time that is set, and idles for a second between command buffers."""
    gpu, artifact = on("metal", "idle dispatch_microseconds=25000"), compiled(MISTRAL, "--device", "metal")
    report = json.loads(gpu.gemcut("profile", artifact, "-p", 0, "-n", 2, "--json").stdout)
    (decode,) = report["entries"]
    assert len(decode["dispatches"]) > 10
    assert all(one["runs"] == 2 and one["seconds"] == pytest.approx(2 * 0.025) for one in decode["dispatches"])
    (ceilings,) = report["ceilings"].values()
    assert ceilings["bytes"] == pytest.approx((64 << 20) / 0.025, rel=1e-6)
    assert ceilings["matrix_multiply_adds"] == pytest.approx((3 << 26) / 0.025, rel=1e-6)
