"""The test GPUs have the layers that run.sh asks for. Vulkan's loader can silently drop or reorder them."""

import re

import pytest

ABOVE = ["VK_LAYER_KHRONOS_validation", "VK_LAYER_GEMCUT_test"]


@pytest.mark.parametrize(
    ("name", "below"),
    [("debian", []), ("swiftshader", []), ("dots", []), ("interpreted-plain", ["VK_LAYER_GEMCUT_interpreter"])],
)
def test_validation_is_loaded_above_our_layers(on, name, below):
    gemcut = on(name).gemcut
    gemcut.env["VK_LOADER_DEBUG"] = "layer"
    from_the_driver_up = re.findall(r'Insert instance layer "?(\w+)', gemcut("devices").stderr)
    assert from_the_driver_up[::-1] == ABOVE + below
