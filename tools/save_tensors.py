#!/usr/bin/env python3
"""Saves what transformers computes for a prompt, for `gemcut verify MODEL --against FOLDER`.

It writes the output of each linear and norm, the attention weights, and the ids. It needs torch and transformers.
"""

import argparse
import functools
import re
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

# What a wrapper puts before the names that gemcut uses.
WRAPPERS = re.compile(r"^((model|language_model|transformer|bert)\.)+")


def by_position(output: Any, source: Any, tokens: int) -> Any:
    """With positions first, or None for a module that saw only some, as an expert does."""
    if output.dim() == 4 and source.dim() == 4 and source.stride(1) < source.stride(2):
        output = output.transpose(1, 2)  # Some models put heads first before a norm.
    if output.dim() >= 3 and tuple(output.shape[:2]) == (1, tokens):
        return output[0]
    return None


def save_tensors(model: Any, ids: list[int], folder: Path) -> int:
    saved: set[str] = set()

    def save(name: str, tensor: Any) -> None:
        if tensor is not None and name not in saved:
            np.save(folder / f"{name}.npy", np.ascontiguousarray(tensor.float().numpy()))
            saved.add(name)

    def on_output(name: str, module: Any, inputs: Any, output: Any) -> None:
        if not type(module).__name__.endswith("Attention"):
            save(name, by_position(output, inputs[0], len(ids)))
        elif isinstance(output, tuple) and len(output) > 1 and output[1] is not None:
            save(f"{name}.softmax", output[1][0].transpose(0, 1))

    for name, module in model.named_modules():
        if type(module).__name__.endswith(("Linear", "Conv1D", "Norm", "Attention")):
            module.register_forward_hook(functools.partial(on_output, WRAPPERS.sub("", name)))
    with torch.no_grad():
        model(torch.tensor([ids]))
    (folder / "ids.txt").write_text(",".join(map(str, ids)) + "\n")
    return len(saved)


def load(name: str) -> Any:
    config = transformers.AutoConfig.from_pretrained(name)
    is_encoder = not any(
        kind.endswith(("CausalLM", "LMHeadModel", "Generation")) for kind in config.architectures or []
    )
    loader = transformers.AutoModel if is_encoder else transformers.AutoModelForCausalLM
    if type(config) not in loader._model_mapping:
        loader = transformers.AutoModelForImageTextToText
    return loader.from_pretrained(name, dtype=torch.float32, attn_implementation="eager").eval()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a Hugging Face folder or repository")
    parser.add_argument("folder", type=Path)
    prompt = parser.add_mutually_exclusive_group()
    prompt.add_argument("--prompt", default="The capital of France is Paris, and the capital of Japan is")
    prompt.add_argument("--ids", type=lambda text: [int(word) for word in text.replace(",", " ").split()])
    options = parser.parse_args()
    if options.folder.is_dir() and any(options.folder.glob("*.npy")):
        parser.error(f"{options.folder} has tensors already; name a new folder")
    ids = options.ids or transformers.AutoTokenizer.from_pretrained(options.model)(options.prompt).input_ids
    options.folder.mkdir(parents=True, exist_ok=True)
    print(f"saved {save_tensors(load(options.model), ids, options.folder)} tensors of {len(ids)} positions")


if __name__ == "__main__":
    main()
