#!/usr/bin/env python3
"""Writes a model of Gemma 3 4B's shape that takes images, with random weights: a GGUF file and its mmproj."""

import argparse
import math
import subprocess
from collections.abc import Iterator
from pathlib import Path

import gguf
import numpy as np
from model_headers import MODELS, header, tokenizer

NAME = "gemma3-4b"
WIDTH, FEED_FORWARD, LAYERS, HEADS, SIDE, PATCH = 1152, 4304, 27, 16, 896, 14


def tower_modules() -> Iterator[tuple[str, tuple[int, ...]]]:
    """Those that have a bias, with their weights' shapes."""
    yield from [("v.patch_embd", (WIDTH, 3, PATCH, PATCH)), ("v.post_ln", (WIDTH,))]
    for layer in range(LAYERS):
        yield from ((f"v.blk.{layer}.{norm}", (WIDTH,)) for norm in ("ln1", "ln2"))
        yield from ((f"v.blk.{layer}.attn_{part}", (WIDTH, WIDTH)) for part in ("q", "k", "v", "out"))
        yield f"v.blk.{layer}.ffn_up", (FEED_FORWARD, WIDTH)
        yield f"v.blk.{layer}.ffn_down", (WIDTH, FEED_FORWARD)


def write_mmproj(path: Path, text_width: int) -> None:
    writer = gguf.GGUFWriter(path, "clip")
    writer.add_type("mmproj")
    writer.add_string("clip.projector_type", "gemma3")
    for flag in ("has_vision_encoder", "use_gelu"):
        writer.add_bool(f"clip.{flag}", True)
    sizes = {"embedding_length": WIDTH, "feed_forward_length": FEED_FORWARD, "block_count": LAYERS}
    sizes |= {"attention.head_count": HEADS, "image_size": SIDE, "patch_size": PATCH, "projection_dim": text_width}
    for key, size in sizes.items():
        writer.add_uint32(f"clip.vision.{key}", size)
    writer.add_float32("clip.vision.attention.layer_norm_epsilon", 1e-6)
    for key in ("image_mean", "image_std"):
        writer.add_array(f"clip.vision.{key}", [0.5] * 3)

    random = np.random.default_rng(0)

    def add_weight(module: str, shape: tuple[int, ...], is_half: bool) -> None:
        noise = random.standard_normal(shape, np.float32) / math.sqrt(math.prod(shape[1:]))
        values = np.ones(shape, np.float32) if len(shape) == 1 else noise.astype(np.float16 if is_half else np.float32)
        writer.add_tensor(f"{module}.weight", values)

    for module, shape in tower_modules():
        add_weight(module, shape, len(shape) == 2)
        writer.add_tensor(f"{module}.bias", np.zeros(shape[0], np.float32))
    add_weight("v.position_embd", ((SIDE // PATCH) ** 2, WIDTH), False)
    add_weight("mm.soft_emb_norm", (WIDTH,), False)
    add_weight("mm.input_projection", (WIDTH, text_width), True)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help=f"gets {NAME}.gguf and mmproj-{NAME}.gguf")
    default = Path(__file__).resolve().parents[2] / "build/bin/gemcut-random-gguf"
    parser.add_argument("--random-gguf", type=Path, default=default)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    model, start = MODELS[NAME], options.folder / f"{NAME}.header"
    start.write_bytes(header(NAME, model, more=tokenizer(model.vocabulary)))
    subprocess.run([options.random_gguf, start, start.with_suffix(".gguf")], check=True)
    start.unlink()
    write_mmproj(options.folder / f"mmproj-{NAME}.gguf", model.hidden)


if __name__ == "__main__":
    main()
