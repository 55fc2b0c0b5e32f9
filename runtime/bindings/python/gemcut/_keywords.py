"""Keywords as the server's fields. It ignores one that it does not know, which in Python is a misspelt keyword."""

import difflib
import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

# Those that the server honours in a chat.
HONOURED_FIELDS = """
    add_generation_prompt add_special_tokens cache_prompt cache_salt chat_template_kwargs continue_final_message
    do_sample documents enable_thinking frequency_penalty guided_choice guided_json guided_regex ignore_eos
    include_reasoning include_stop_str_in_output json_schema logit_bias logprobs max_completion_tokens max_new_tokens
    max_tokens min_p min_tokens n n_predict parallel_tool_calls presence_penalty reasoning reasoning_effort
    repeat_last_n repeat_penalty repetition_penalty response_format seed stop stop_token_ids structured_outputs
    temperature tool_choice tools top_k top_logprobs top_p
"""
# These change no reply, or else the server refuses all but their neutral values and says why.
OTHER_FIELDS = """
    adaptive_target allowed_token_ids audio bad_words best_of chat_format chat_parser chat_template dry_multiplier
    dynatemp_range ec_transfer_params echo extra_body format function_call functions generation_config
    generation_prompt grammar grammar_lazy grammar_triggers guided_decoding guided_grammar guided_whitespace_pattern
    image_data images kv_transfer_params length_penalty logits_processors logprob_token_ids lora metadata min_keep
    mirostat mm_processor_kwargs modalities model moderation multi_modal_data n_cmpl n_indent n_probs
    no_repeat_ngram_size num_beams parse_tool_calls post_sampling_probs prediction preserved_tokens prompt_cache_key
    prompt_cache_options prompt_cache_retention prompt_embeds prompt_logprobs reasoning_budget reasoning_budget_tokens
    reasoning_format repetition_detection response_fields return_prompt_text return_token_ids return_tokens
    return_tokens_as_token_ids safety_identifier samplers schema service_tier skip_special_tokens store stream
    stream_options structural_tag suffix t_max_predict_ms tfs_z thinking_budget_tokens thinking_token_budget
    top_n_sigma truncate_prompt_tokens typ_p typical_p use_beam_search user verbosity vllm_xargs watermarking
    web_search_options xtc_probability
"""
CHAT_FIELDS = frozenset((HONOURED_FIELDS + OTHER_FIELDS).split())


def take_schema_class(fields: dict[str, Any]) -> Any:
    """Replaces a Pydantic class among the fields with its JSON Schema, and returns the class, or else None."""
    for name in ("json_schema", "response_format"):
        if isinstance(kind := fields.get(name), type) and hasattr(kind, "model_json_schema"):
            del fields[name]
            if "json_schema" in fields or "response_format" in fields:
                raise ValueError("both json_schema and response_format are given; leave out one of them")
            fields["json_schema"] = kind.model_json_schema()
            return kind
    return None


def check_keywords(function: str, given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            near = difflib.get_close_matches(name, known, 1)
            remedy = f"did you mean {near[0]!r}?" if near else "leave it out"
            raise TypeError(f"{function} got an unexpected keyword argument {name!r}; {remedy}")


def as_json(value: Any, path: str) -> Any:
    """The same with Python's own numbers and lists in place of NumPy's. `path` names it in an error."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {as_json(name, path): as_json(member, f"{path}.{name}") for name, member in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item, f"{path}[{index}]") for index, item in enumerate(value)]
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"{path} is {value}; give a finite number")
    if not isinstance(value, str | int | float | None):
        raise TypeError(f"{path} is of type {type(value).__name__}; give a number, a string, a list or a dict")
    return value
