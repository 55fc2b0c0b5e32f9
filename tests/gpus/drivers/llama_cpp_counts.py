"""The shaders that llama.cpp's Vulkan backend dispatches for a model on a chip."""

import json
import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from chips import run_on
from figures import PREFILL_ROWS, Figures, Use, count
from model_headers import MODELS, header

# It copies the weights to the chip, so it gets fewer. These layers have every kind, and Q4_K_M's usual share of Q6_K.
LAYERS, MOST_EXPERTS, VOCABULARY = 8, 16, 8448
ROOM_FOR_WEIGHTS = 4 << 30


def llama_cpp_figures(llama_bench: Path, name: str, chip: str, folder: Path) -> tuple[str, Figures]:
    """Also gives its build. The weights are zeros, in a hole of the file."""
    whole = MODELS[name]
    model = replace(whole.shortened(LAYERS), experts=min(whole.experts, MOST_EXPERTS), vocabulary=VOCABULARY)
    gguf = folder / "peer.gguf"
    os.truncate(gguf, gguf.write_bytes(header(name, model)) + ROOM_FOR_WEIGHTS)
    flags = ["-p", PREFILL_ROWS, "-n", 1, "-r", 1, "--no-warmup", "-fa", 1, "-t", 1, "-o", "json"]
    # It names its pipelines only with the first of these.
    run = run_on(
        chip, folder / "peer", [llama_bench, "-m", gguf, *flags], GGML_VK_DEBUG_MARKERS="1", GGML_NO_BACKTRACE="1"
    )

    # The sizes of a product lead its push constants.
    products: list[Use] = []
    decode: list[Use] = []
    layers: list[Use] = []
    is_decoding = False
    for dispatch in run.dispatches:
        shader, sizes = run.shaders[dispatch["dispatch"]], dispatch["constants"]
        chosen = model.chosen_experts if "_id_" in shader.name else 1
        if shader.name.startswith("matmul"):
            products.append(Use(shader, sizes[0] * sizes[2] * chosen))
        elif shader.name.startswith("flash_attn") and not is_decoding:
            layers.append(Use(shader, 1))
        elif shader.name.startswith("mul_mat_vec"):
            is_head = sizes[3] == VOCABULARY
            repeats = whole.vocabulary / VOCABULARY if is_head else whole.layers / LAYERS
            if is_decoding:
                decode.append(Use(shader, sizes[0] * sizes[3] * chosen * repeats))
            is_decoding |= is_head
    if not products or not decode or len(layers) != LAYERS:
        raise SystemExit(
            f"{llama_bench} did not run {name} on {chip} by shaders that are known; give one built for Vulkan"
        )

    attention = defaultdict(list)
    for layer, use in enumerate(layers):
        attention[model.global_head_size if model.is_global(layer) else model.head_size].append(use)
    used = [run.shaders[dispatch["dispatch"]] for dispatch in run.dispatches]
    build = json.loads(run.output)[0]["build_commit"]
    return build, count(used, products, attention, decode)
