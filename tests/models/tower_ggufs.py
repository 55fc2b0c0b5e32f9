"""Writes a tiny multimodal checkpoint as llama.cpp's converter does, in two files, or as Ollama's does, in one."""

import json
import math
import re

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type
from gguf_forms import encode_as, interleave_halves, write_gguf
from tiny_models import read_weights
from tiny_towers import FOLDER

TEXT_MODEL = re.compile(r"(?:language_model\.model|model\.language_model|model\.text_model)\.(.*)|.*(lm_head\..*)")
PARAMETERS = (".weight", ".bias", ".input_min", ".input_max", ".output_min", ".output_max")
PROJECTORS = {"gemma3": "gemma3", "mistral3": "pixtral", "idefics3": "idefics3"}
PROJECTORS |= {"gemma4": "gemma4v", "gemma4_unified": "gemma4uv"}
FILE_TYPES = {Type.F32: 0, Type.F16: 1, Type.Q8_0: 7, Type.BF16: 32}

# What the converter changes in a name before it looks that up in the gguf package's table.
RESPELLINGS = {
    r"^vision_tower\.(?=embeddings|encoder|post)": "vision_tower.vision_model.",
    r"_weight$": ".weight",
    r"^model\.audio_tower\.": "conformer.",
    r"^model\.vision_tower\.encoder\.": "vision_model.model.",
    r"\.linear\.": ".",
    r"(per_dim_scale|position_embedding_table|pos_embedding)$": r"\1.weight",
}
# The package's release is older than the 12B.
UNIFIED = {"patch_ln1": "v.patch_norm.1", "patch_dense": "v.patch_embd", "patch_ln2": "v.patch_norm.2"}
UNIFIED |= {"pos_norm": "v.patch_norm.3", "pos_embedding": "v.position_embd"}

# Ollama's names, from transformers' for the first two, and from llama.cpp's for Gemma 4.
OLLAMA_NAMES = {
    "gemma3": {
        r"^vision_tower(\.embeddings)?": "v",
        r"encoder\.layers": "blk",
        r"self_attn\.([qkv])_proj": r"attn_\1",
        r"self_attn\.out_proj": "attn_output",
        r"_weight$": ".weight",
        r"multi_modal_projector": "mm",
    },
    "mistral3": {
        r"^vision_tower": "v",
        r"transformer\.layers": "blk",
        r"ln_pre": "encoder_norm",
        r"attention\.([qkv])_proj": r"attn_\1",
        r"attention\.o_proj": "attn_output",
        r"attention_norm": "attn_norm",
        r"feed_forward\.(\w+)_proj": r"ffn_\1",
        r"multi_modal_projector": "mm",
    },
    "gemma4": {
        r"^a\.pre_encode\.out": "mm.a.fc",
        r"^a\.input_projection": "a.pre_encode.out",
        r"^(a\..*)ln2": r"\1layer_pre_norm",
        r"^(a\..*)attn_pre_norm": r"\1ln1",
        r"^(a\..*)attn_post_norm": r"\1ln2",
        r"attn_k_rel": "linear_pos",
    },
}


def respell(name, respellings):
    for pattern, replacement in respellings.items():
        name = re.sub(pattern, replacement, name)
    return name


def mmproj_name(names, source):
    source = respell(source, RESPELLINGS)
    if source.startswith("model.vision_embedder."):
        _, _, module, parameter = source.split(".")
        return f"{UNIFIED[module]}.{parameter}"
    name = names.get_name(source, try_suffixes=PARAMETERS)
    assert name is not None, source
    return name


def channels_first(values):
    """Along the last axis, from (row, column, channel)."""
    side = math.isqrt(values.shape[-1] // 3)
    return np.moveaxis(values.reshape(*values.shape[:-1], side, side, 3), -1, -3)


def tower_values(source, values):
    """What both converters do."""
    if source.endswith("soft_emb_norm.weight"):
        return values + 1
    if source.endswith("input_proj.weight"):
        return channels_first(values)
    if source.endswith(("patch_dense.weight", "patch_ln1.weight", "patch_ln1.bias")):
        return channels_first(values).reshape(values.shape)
    if source.endswith("pos_embedding"):
        return values.swapaxes(0, 1)
    if source.endswith("per_dim_scale"):
        return np.logaddexp(values, np.float32(0))
    return values[:, 0] if "depthwise" in source else np.atleast_1d(values)


def encode_tower(name, values, matrix_type):
    is_matrix = values.ndim == 2 and "conv" not in name and "position_emb" not in name
    chosen = matrix_type if is_matrix else Type.F32
    if values.shape[-1] % gguf.GGML_QUANT_SIZES[chosen][0] != 0:
        chosen = Type.F16
    return gguf.quantize(np.ascontiguousarray(values), chosen), chosen


def add_keys(writer, keys):
    for key, value in keys.items():
        kind = gguf.GGUFValueType.UINT32 if type(value) is int else gguf.GGUFValueType.get_type(value)
        writer.add_key_value(key, value, kind)


def under(prefix, keys):
    return {f"{prefix}.{key}": value for key, value in keys.items()}


def sizes_of(tower):
    return {
        "embedding_length": tower.get("hidden_size") or tower.get("mm_embed_dim") or tower["audio_embed_dim"],
        "feed_forward_length": tower.get("intermediate_size", 4 * tower.get("hidden_size", 0)),
        "block_count": tower.get("num_hidden_layers", 0),
        "attention.head_count": tower.get("num_attention_heads", 0),
    }


class TinyTowers:
    """A fresh copy of a fixture in memory, which a test may alter."""

    def __init__(self, name):
        self.name, self.folder = name, FOLDER / name
        self.config, self.processor = self.read("config.json"), self.read("processor_config.json")["image_processor"]
        self.kind, self.text = self.config["model_type"], self.config["text_config"]
        if per_layer := self.text.get("per_layer_config"):  # To the keys of the released configs.
            self.text["global_head_dim"] = per_layer["1"]["head_dim"]
            self.text["num_global_key_value_heads"] = per_layer["1"].get("num_key_value_heads")
        self.text_weights, self.tower_weights = {}, {}
        for source, values in read_weights(self.folder).items():
            if match := TEXT_MODEL.fullmatch(source):
                self.text_weights[match[2] or f"model.{match[1]}"] = values
            else:
                self.tower_weights[source] = values

    def read(self, name):
        return json.loads((self.folder / name).read_text())

    def tokenizer_keys(self):
        """Gemma 3's vocabulary is stored as Gemma 4's is, since the fixture has merges and no scores."""
        tokenizer, named = self.read("tokenizer.json"), self.read("tokenizer_config.json")
        tokens = list(tokenizer["model"]["vocab"])
        special = {token["content"] for token in tokenizer["added_tokens"]}
        keys = {"model": "gemma4"}
        if not self.kind.startswith("gemma"):
            keys = {"model": "gpt2", "pre": "tekken" if self.kind == "mistral3" else "smollm"}
        keys |= {"tokens": tokens, "merges": [" ".join(pair) for pair in tokenizer["model"]["merges"]]}
        keys["token_type"] = [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
        keys |= {f"{end}_token_id": tokens.index(named[f"{end}_token"]) for end in ("bos", "eos")}
        template = (self.folder / "chat_template.jinja").read_text()
        return under("tokenizer.ggml", keys) | {"tokenizer.chat_template": template}

    def write_text(self, path, amend=lambda writer: None):
        def add(writer):
            add_keys(writer, {"general.name": self.name} | self.tokenizer_keys())
            amend(writer)

        return write_gguf(path, self.config, self.text_weights, encode_as(Type.BF16), amend=add)

    def mmproj_keys(self):
        tower, width = self.config["vision_config"], self.text["hidden_size"]
        vision = sizes_of(tower) | {"image_size": tower.get("image_size", 224), "patch_size": tower["patch_size"]}
        vision |= {key: self.processor[key] for key in ("image_mean", "image_std")} | {"projection_dim": width}
        vision["attention.layer_norm_epsilon"] = 1e-5 if self.kind == "mistral3" else 1e-6
        keys = {"has_vision_encoder": True, "use_silu" if self.kind == "mistral3" else "use_gelu": True}
        (vision if self.kind.startswith("gemma4") else keys)["projector_type"] = PROJECTORS[self.kind]
        if self.kind == "mistral3":
            vision["spatial_merge_size"] = self.config["spatial_merge_size"]
        if self.kind == "idefics3":
            vision["projector.scale_factor"] = self.config["scale_factor"]
            vision["preproc_image_size"] = self.processor["size"]["longest_edge"]
        if tower := self.config.get("audio_config"):
            audio = {"projection_dim": width, "num_mel_bins": 128, "attention.layer_norm_epsilon": 1e-6}
            audio["projector_type"] = PROJECTORS[self.kind][:-1] + "a"
            keys |= {"has_audio_encoder": True} | under("audio", sizes_of(tower) | audio)
        return under("clip", keys | under("vision", vision))

    def mmproj_tensors(self):
        names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.MMPROJ, 3)
        tensors = {mmproj_name(names, name): tower_values(name, values) for name, values in self.tower_weights.items()}
        if self.kind == "mistral3":
            for name in [name for name in tensors if name.endswith(("attn_q.weight", "attn_k.weight"))]:
                tensors[name] = interleave_halves(tensors[name], self.config["vision_config"]["head_dim"])
            row = self.read("tokenizer.json")["model"]["vocab"]["[IMG_BREAK]"]
            tensors["v.token_embd.img_break"] = self.text_weights["model.embed_tokens.weight"][row]
        return tensors

    def write_mmproj(self, path, matrix_type=Type.BF16, keys=None, tensors=None):
        """`keys` are changes to the usual ones, and `tensors` replace them all."""
        writer = gguf.GGUFWriter(path, "clip")
        general = {"type": "mmproj", "name": self.name, "file_type": FILE_TYPES[matrix_type]}
        add_keys(writer, under("general", general) | self.mmproj_keys() | (keys or {}))
        for name, values in (tensors or self.mmproj_tensors()).items():
            data, stored_type = encode_tower(name, values, matrix_type)
            writer.add_tensor(name, data, raw_dtype=stored_type)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        return path

    def ollama_keys(self):
        """Under the architecture's name."""
        tower = self.config["vision_config"]
        vision = sizes_of(tower) | {key: tower[key] for key in ("image_size", "patch_size") if key in tower}
        keys = under("vision", vision | {"num_channels": 3})
        if self.kind == "gemma3":
            return keys | {"mm.tokens_per_image": self.config["mm_tokens_per_image"]}
        if self.kind == "mistral3":
            scaling = {"factor": 0.0, "type": "", "beta_fast": 0.0, "beta_slow": 0.0}
            keys |= {"vision.rope.freq_base": 1e4, "spatial_merge_size": self.config["spatial_merge_size"]}
            return keys | under("rope.scaling", scaling)
        audio = self.config.get("audio_config")
        return keys | {"vision.projector.scale_factor": 3} | (under("audio", sizes_of(audio)) if audio else {})

    def write_ollama(self, path):
        tensors = {name: tower_values(name, values) for name, values in self.tower_weights.items()}

        def amend(writer):
            keys = writer.kv_data[0]
            add_keys(writer, under(writer.arch, self.ollama_keys()))
            del keys["tokenizer.chat_template"]
            if self.kind == "gemma3":
                for key in [key for key in keys if key.startswith("gemma3.rope.") or key.endswith("rms_epsilon")]:
                    del keys[key]
            if self.kind == "mistral3":
                keys["tokenizer.ggml.pre"].value = "default"
            for name, values in (self.mmproj_tensors() if self.kind == "gemma4" else tensors).items():
                stored = values.astype(np.float32 if values.ndim == 1 else np.float16, order="C")
                writer.add_tensor(respell(name, OLLAMA_NAMES[self.kind]), stored)

        return self.write_text(path, amend)
