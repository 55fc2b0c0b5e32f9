"""Writes the GGUF headers of the benchmark models: their shapes and quantization mixes, with no weights or tokenizer.

`gemcut bench HEADER --random-weights` times one, and `gemcut-random-gguf` makes it a whole file for other programs.
"""

import argparse
import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

ALIGNMENT = 32


class Type(NamedTuple):
    number: int
    block_size: int
    block_bytes: int


F32, F16 = Type(0, 1, 4), Type(1, 1, 2)
Q4_0, Q5_0, Q8_0 = Type(2, 32, 18), Type(6, 32, 22), Type(8, 32, 34)
Q4_K, Q6_K = Type(12, 256, 144), Type(14, 256, 210)
FILE_TYPES = {"F16": 1, "Q4_0": 2, "Q8_0": 7, "Q4_K_M": 15}

Value = str | bool | int | float | list[int] | list[bool] | list[str] | list[float]


@dataclass(frozen=True)
class Model:
    architecture: str
    mix: str
    layers: int
    hidden: int
    feed_forward: int
    heads: int
    kv_heads: int
    head_size: int
    vocabulary: int
    context: int
    window: int = 0
    # This field and the rest are for Gemma 4.
    global_every: int = 0
    global_head_size: int = 0
    global_kv_heads: int = 0  # If it is given, a global layer's keys are also its values.
    shared_kv_layers: int = 0
    per_layer_size: int = 0
    experts: int = 0
    chosen_experts: int = 0
    expert_width: int = 0

    def is_global(self, layer: int) -> bool:
        return self.global_every != 0 and (layer + 1) % self.global_every == 0

    def kv_heads_of(self, layer: int) -> int:
        return self.global_kv_heads if self.is_global(layer) and self.global_kv_heads else self.kv_heads

    def feed_forward_of(self, layer: int) -> int:
        return self.feed_forward * (2 if layer >= self.layers - self.shared_kv_layers else 1)

    def shortened(self, layers: int) -> "Model":
        """Keeps the model's proportion of layers that share keys and values, after one owning layer of each kind."""
        shared = min(layers * self.shared_kv_layers // self.layers, max(layers - self.global_every, 0))
        return replace(self, layers=layers, shared_kv_layers=shared)


# fmt: off
MODELS = {
    "gemma3-1b": Model("gemma3", "Q4_0", 26, 1152, 6912, 4, 1, 256, 262144, 32768, window=512),
    "gemma3-4b": Model("gemma3", "Q4_K_M", 34, 2560, 10240, 8, 4, 256, 262144, 131072, window=1024),
    "gemma4-e2b": Model("gemma4", "Q4_0", 35, 1536, 6144, 8, 1, 256, 262144, 131072, window=512, global_every=5,
                        global_head_size=512, shared_kv_layers=20, per_layer_size=256),
    "mistral-7b": Model("llama", "Q4_K_M", 32, 4096, 14336, 32, 8, 128, 32768, 32768),
    "gemma4-26b-a4b": Model("gemma4", "Q4_K_M", 30, 2816, 2112, 16, 8, 256, 262144, 262144, window=1024,
                            global_every=6, global_head_size=512, global_kv_heads=2, experts=128, chosen_experts=8,
                            expert_width=704),
}
# fmt: on


def layer_tensors(m: Model, layer: int) -> dict[str, tuple[int, ...]]:
    head = m.global_head_size if m.is_global(layer) else m.head_size
    wide = m.feed_forward_of(layer)
    shapes: dict[str, tuple[int, ...]] = {
        "attn_norm": (m.hidden,),
        "attn_q": (m.heads * head, m.hidden),
        "attn_k": (m.kv_heads_of(layer) * head, m.hidden),
        "attn_v": (m.kv_heads_of(layer) * head, m.hidden),
        "attn_output": (m.hidden, m.heads * head),
        "ffn_norm": (m.hidden,),
        "ffn_gate": (wide, m.hidden),
        "ffn_up": (wide, m.hidden),
        "ffn_down": (m.hidden, wide),
    }
    if m.is_global(layer) and m.global_kv_heads:
        del shapes["attn_v"]
    if m.architecture != "llama":
        shapes |= {"attn_q_norm": (head,), "attn_k_norm": (head,)}
        shapes |= {"post_attention_norm": (m.hidden,), "post_ffw_norm": (m.hidden,)}
    if m.per_layer_size:
        shapes |= {"inp_gate": (m.per_layer_size, m.hidden), "proj": (m.hidden, m.per_layer_size)}
        shapes["post_norm"] = (m.hidden,)
    if m.architecture == "gemma4":
        shapes["layer_output_scale"] = (1,)
    if m.experts:
        shapes |= dict.fromkeys(("pre_ffw_norm_2", "post_ffw_norm_1", "post_ffw_norm_2"), (m.hidden,))
        shapes["ffn_gate_inp"] = (m.experts, m.hidden)
        shapes["ffn_gate_up_exps"] = (m.experts, 2 * m.expert_width, m.hidden)
        shapes["ffn_down_exps"] = (m.experts, m.hidden, m.expert_width)
    named = {f"{module}.weight": shape for module, shape in shapes.items()}
    return named | {"ffn_gate_inp.scale": (m.hidden,), "ffn_down_exps.scale": (m.experts,)} if m.experts else named


def tensors(m: Model) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Each name and shape, with the outermost axis first."""
    yield "token_embd.weight", (m.vocabulary, m.hidden)
    yield "output_norm.weight", (m.hidden,)
    if m.architecture == "llama":
        yield "output.weight", (m.vocabulary, m.hidden)
    if m.per_layer_size:
        yield "per_layer_token_embd.weight", (m.vocabulary, m.layers * m.per_layer_size)
        yield "per_layer_model_proj.weight", (m.layers * m.per_layer_size, m.hidden)
        yield "per_layer_proj_norm.weight", (m.per_layer_size,)
    if m.architecture == "gemma4":
        yield "rope_freqs.weight", (m.global_head_size // 2,)
    for layer in range(m.layers):
        for name, shape in layer_tensors(m, layer).items():
            yield f"blk.{layer}.{name}", shape


def type_of(name: str, shape: tuple[int, ...], whole: Model) -> Type:
    """The type that files of the model's mix usually give a tensor."""
    if len(shape) == 1 or "ffn_gate_inp" in name:
        return F32
    if whole.mix == "F16" or name.startswith("per_layer_model_proj"):
        return F16
    if whole.mix == "Q8_0":
        return Q8_0
    is_wide = name == ("output.weight" if whole.architecture == "llama" else "token_embd.weight")
    if whole.mix == "Q4_K_M" and ("attn_v" in name or "ffn_down" in name):
        layer, eighth = int(name.split(".")[1]), whole.layers // 8
        is_wide = layer < eighth or layer >= 7 * whole.layers // 8 or (layer - eighth) % 3 == 2
    fits_k = shape[-1] % 256 == 0
    if is_wide:
        return Q6_K if fits_k else Q8_0
    if whole.mix == "Q4_0":
        return Q4_0
    return Q4_K if fits_k else Q5_0


def settings(m: Model) -> dict[str, Value]:
    layers = range(m.layers)
    values: dict[str, Value] = {
        "vocab_size": m.vocabulary,
        "block_count": m.layers,
        "context_length": m.context,
        "embedding_length": m.hidden,
        "feed_forward_length": [m.feed_forward_of(i) for i in layers] if m.per_layer_size else m.feed_forward,
        "attention.head_count": m.heads,
        "attention.head_count_kv": [m.kv_heads_of(i) for i in layers] if m.global_kv_heads else m.kv_heads,
        "attention.key_length": m.global_head_size or m.head_size,
        "attention.value_length": m.global_head_size or m.head_size,
        "attention.layer_norm_rms_epsilon": 1e-5 if m.architecture == "llama" else 1e-6,
        "rope.freq_base": 1e6,
    }
    if m.window:
        values["attention.sliding_window"] = m.window
    if m.architecture == "gemma4":
        values |= {
            "attention.sliding_window_pattern": [not m.is_global(i) for i in layers],
            "attention.key_length_swa": m.head_size,
            "attention.value_length_swa": m.head_size,
            "attention.shared_kv_layers": m.shared_kv_layers,
            "embedding_length_per_layer_input": m.per_layer_size,
            "rope.dimension_count": m.global_head_size,
            "rope.dimension_count_swa": m.head_size,
            "rope.freq_base_swa": 1e4,
            "final_logit_softcapping": 30.0,
        }
    if m.experts:
        values["expert_count"], values["expert_used_count"] = m.experts, m.chosen_experts
        values["expert_feed_forward_length"] = m.expert_width
    return {f"{m.architecture}.{key}": value for key, value in values.items()}


NORMAL_TYPE, UNKNOWN_TYPE, CONTROL_TYPE, BYTE_TYPE = 1, 2, 3, 6
CONTROL = ["<pad>", "<eos>", "<bos>", "<start_of_turn>", "<end_of_turn>", "<start_of_image>", "<end_of_image>"]
TEMPLATE = (
    "{% for m in messages %}<start_of_turn>{{ m.role }}\n{% if m.content is string %}{{ m.content }}{% else %}"
    "{% for p in m.content %}{{ '<start_of_image>' if p.type == 'image' else p.text }}{% endfor %}{% endif %}"
    "<end_of_turn>\n{% endfor %}<start_of_turn>model\n"
)


def tokenizer(size: int) -> dict[str, Value]:
    """It has only bytes and the control tokens, and is padded to the size."""
    kinds = dict.fromkeys(CONTROL, CONTROL_TYPE) | {"<unk>": UNKNOWN_TYPE}
    kinds |= {f"<0x{byte:02X}>": BYTE_TYPE for byte in range(256)}
    kinds |= {f"word{number}": NORMAL_TYPE for number in range(size - len(kinds))}
    ids = {f"tokenizer.ggml.{role}_token_id": CONTROL.index(f"<{role}>") for role in ("bos", "eos")}
    return {
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": list(kinds),
        "tokenizer.ggml.token_type": list(kinds.values()),
        "tokenizer.ggml.scores": [0.0] * size,
        "tokenizer.ggml.unknown_token_id": len(CONTROL),
        "tokenizer.chat_template": TEMPLATE,
        **ids,
    }


def string(text: str) -> bytes:
    return struct.pack("<Q", len(text.encode())) + text.encode()


def typed(value: Value) -> bytes:
    if isinstance(value, str):
        return struct.pack("<I", 8) + string(value)
    if isinstance(value, list):
        if isinstance(value[0], str):
            return struct.pack("<IIQ", 9, 8, len(value)) + b"".join(string(str(text)) for text in value)
        number, code = {bool: (7, "?"), int: (5, "i"), float: (6, "f")}[type(value[0])]
        return struct.pack(f"<IIQ{len(value)}{code}", 9, number, len(value), *value)
    return struct.pack("<If", 6, value) if isinstance(value, float) else struct.pack("<II", 4, value)


def header(name: str, whole: Model, layers: int | None = None, more: dict[str, Value] | None = None) -> bytes:
    model = whole.shortened(min(layers or whole.layers, whole.layers))
    metadata: dict[str, Value] = {
        "general.architecture": model.architecture,
        "general.name": f"{name} (random weights)",
        "general.file_type": FILE_TYPES[model.mix],
        "tokenizer.ggml.model": "none",
        **settings(model),
        **(more or {}),
    }
    records, offset = [], 0
    for tensor, shape in tensors(model):
        kind = type_of(tensor, shape, whole)
        records.append(
            string(tensor) + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape[::-1], kind.number, offset)
        )
        offset += math.prod(shape) // kind.block_size * kind.block_bytes
        offset += -offset % ALIGNMENT
    start = struct.pack("<4sIQQ", b"GGUF", 3, len(records), len(metadata))
    return b"".join([start, *(string(key) + typed(value) for key, value in metadata.items()), *records])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets NAME.gguf for each model")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: all of {', '.join(MODELS)}")
    parser.add_argument("--layers", type=int, help="keep only this many; 6 have one of every kind")
    parser.add_argument("--mix", choices=FILE_TYPES, help="in place of each model's own")
    parser.add_argument("--tokenizer", action="store_true", help="add one, so that the model can take text")
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in MODELS]:
        parser.error(f"there is no model {unknown[0]}; choose from {', '.join(MODELS)}")
    if args.layers is not None and args.layers < 1:
        parser.error("give --layers 1 or more")
    args.folder.mkdir(parents=True, exist_ok=True)
    for name in args.names or MODELS:
        model = replace(MODELS[name], mix=args.mix or MODELS[name].mix)
        more = tokenizer(model.vocabulary) if args.tokenizer else None
        (args.folder / f"{name}.gguf").write_bytes(header(name, model, args.layers, more))


if __name__ == "__main__":
    main()
