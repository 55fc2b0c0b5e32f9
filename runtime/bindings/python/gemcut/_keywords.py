"""The server ignores a field that it does not know. In Python, that is a misspelt keyword."""

import difflib
from collections.abc import Collection, Iterable

# Those that the server honours in a chat.
HONOURED_FIELDS = """
    add_generation_prompt add_special_tokens cache_prompt cache_salt chat_template_kwargs continue_final_message
    do_sample documents frequency_penalty guided_json ignore_eos include_reasoning include_stop_str_in_output
    json_schema logit_bias logprobs max_completion_tokens max_new_tokens max_tokens min_p min_tokens n n_predict
    parallel_tool_calls presence_penalty reasoning_effort repeat_last_n repeat_penalty repetition_penalty
    response_format seed stop stop_token_ids structured_outputs temperature tool_choice tools top_k top_logprobs top_p
"""
# These change no reply, or else the server refuses them and says why.
OTHER_FIELDS = """
    audio best_of chat_template echo function_call functions metadata modalities model moderation prediction
    prompt_cache_key prompt_cache_options prompt_cache_retention safety_identifier service_tier store stream
    stream_options user verbosity web_search_options
"""
CHAT_FIELDS = frozenset((HONOURED_FIELDS + OTHER_FIELDS).split())


def check_keywords(function: str, given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            near = difflib.get_close_matches(name, known, 1)
            remedy = f"did you mean {near[0]!r}?" if near else "leave it out"
            raise TypeError(f"{function} got an unexpected keyword argument {name!r}; {remedy}")
