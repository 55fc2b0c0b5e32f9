"""Writes LoRA adapters of random values, in GGUF, for every linear in the layers of a Llama, Mistral or Gemma."""

import json
import re
import subprocess
from pathlib import Path

import gguf
import numpy as np

MODULES = {
    "q_proj": "attn_q",
    "k_proj": "attn_k",
    "v_proj": "attn_v",
    "o_proj": "attn_output",
    "gate_proj": "ffn_gate",
    "up_proj": "ffn_up",
    "down_proj": "ffn_down",
}


def write_adapters(gemcut: Path, model: str | Path, folder: Path, count: int, rank: int) -> list[Path]:
    described = json.loads(subprocess.run([gemcut, "inspect", model, "--json"], capture_output=True, check=True).stdout)
    paths = [folder / f"adapter{number}.gguf" for number in range(count)]
    for seed, path in enumerate(paths):
        chance, writer = np.random.default_rng(seed), gguf.GGUFWriter(path, described["family"])
        writer.add_type("adapter")
        writer.add_string("adapter.type", "lora")
        writer.add_float32("adapter.lora.alpha", rank)
        for tensor in described["tensors"]:
            match = re.fullmatch(r"layers\.(\d+)\.\w+\.(\w+)\.weight", tensor["name"])
            if not match or match[2] not in MODULES:
                continue
            name, (outputs, inputs) = f"blk.{match[1]}.{MODULES[match[2]]}.weight", tensor["shape"]
            writer.add_tensor(f"{name}.lora_a", chance.normal(0, inputs**-0.5, (rank, inputs)).astype(np.float16))
            writer.add_tensor(f"{name}.lora_b", chance.normal(0, 0.02, (outputs, rank)).astype(np.float16))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
    return paths
