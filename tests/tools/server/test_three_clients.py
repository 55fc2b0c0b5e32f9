"""The official openai, anthropic and ollama clients, on trained models and on a tiny one that sees."""

import base64
import json
from contextlib import contextmanager
from types import SimpleNamespace

import anthropic
import numpy as np
import ollama
import openai
import pydantic
import pytest
from media_requests import MEDIA, TOWERS, user
from served import serving

SYSTEM, QUESTION = "Answer briefly.", "What is the capital of France?"
ASKING = [{"role": "user", "content": QUESTION}]
CITY = {"type": "object", "properties": {"city": {"type": "string", "enum": ["Paris", "Oslo"]}}, "required": ["city"]}
WEATHER = {"name": "get_weather", "description": "Gives the weather in a city."}


@contextmanager
def clients_of(gemcut, model, *flags, key="sesame"):
    """The first two clients check each answer against their own types."""
    with serving(gemcut, model, "--api-key", "sesame", *flags) as server:
        root = server.url.removesuffix("/v1")
        strict = {"api_key": key, "max_retries": 0, "_strict_response_validation": True}
        with (
            openai.OpenAI(base_url=server.url, http_client=openai.DefaultHttpxClient(trust_env=False), **strict) as a,
            anthropic.Anthropic(
                base_url=root, http_client=anthropic.DefaultHttpxClient(trust_env=False), **strict
            ) as b,
            ollama.Client(root, headers={"Authorization": f"Bearer {key}"}, trust_env=False) as c,
        ):
            yield SimpleNamespace(openai=a, anthropic=b, ollama=c, server=server)


@pytest.fixture(scope="module")
def smol(trained):
    with clients_of(
        *trained("HuggingFaceTB/SmolLM2-135M-Instruct"), "--alias", "smol", "--temp", 0, "-n", 60
    ) as clients:
        yield clients


def whole_prompt(usage):
    return usage.input_tokens + usage.cache_read_input_tokens


def test_one_greedy_request_has_one_answer_through_every_route(smol):
    messages = [{"role": "system", "content": SYSTEM}, *ASKING]
    chat = smol.openai.chat.completions.create(model="m", messages=messages)
    text, counts = chat.choices[0].message.content, (chat.usage.prompt_tokens, chat.usage.completion_tokens)
    assert "Paris" in text

    asked = {"model": "m", "instructions": SYSTEM, "input": QUESTION}
    with smol.openai.responses.stream(**asked) as stream:
        assert "".join(event.delta for event in stream if event.type == "response.output_text.delta") == text
        streamed = stream.get_final_response()
    for response in (streamed, smol.openai.responses.create(**asked)):
        assert (response.output_text, response.status) == (text, "completed")
        assert (response.usage.input_tokens, response.usage.output_tokens) == counts
    assert smol.openai.responses.input_tokens.count(**asked).input_tokens == counts[0]

    asked = {"model": "m", "system": SYSTEM, "messages": ASKING}
    with smol.anthropic.messages.stream(**asked, max_tokens=60) as stream:
        assert "".join(stream.text_stream) == text
        streamed = stream.get_final_message()
    for message in (streamed, smol.anthropic.beta.messages.create(**asked, max_tokens=60)):
        assert ([block.text for block in message.content], message.stop_reason) == ([text], "end_turn")
        assert (whole_prompt(message.usage), message.usage.output_tokens) == counts
    assert smol.anthropic.messages.count_tokens(**asked).input_tokens == counts[0]

    chunks = list(smol.ollama.chat("m", messages, stream=True))
    assert "".join(chunk.message.content for chunk in chunks) == smol.ollama.chat("m", messages).message.content == text
    assert "".join(chunk.response for chunk in smol.ollama.generate("m", QUESTION, system=SYSTEM, stream=True)) == text
    for last in (chunks[-1], smol.ollama.generate("m", QUESTION, system=SYSTEM)):
        assert (last.done, last.done_reason, (last.prompt_eval_count, last.eval_count)) == (True, "stop", counts)
    raw = f"<|im_start|>system\n{SYSTEM}<|im_end|>\n<|im_start|>user\n{QUESTION}<|im_end|>\n<|im_start|>assistant\n"
    assert smol.ollama.generate("m", raw, raw=True).response == text


def test_each_says_why_a_reply_ended(smol):
    response = smol.openai.responses.create(model="m", input=QUESTION, max_output_tokens=2)
    assert (response.status, response.incomplete_details.reason) == ("incomplete", "max_output_tokens")
    assert smol.ollama.chat("m", ASKING, options={"num_predict": 2}).done_reason == "length"
    assert smol.anthropic.messages.create(model="m", messages=ASKING, max_tokens=2).stop_reason == "max_tokens"
    begun = [*ASKING, {"role": "assistant", "content": "The capital of France is"}]
    message = smol.anthropic.messages.create(model="m", messages=begun, max_tokens=9, stop_sequences=["Rome", "ris"])
    assert (message.content[0].text, message.stop_reason, message.stop_sequence) == (" Pa", "stop_sequence", "ris")


def test_each_takes_a_pydantic_class(smol):
    class Capital(pydantic.BaseModel):
        city: str = pydantic.Field(pattern="^[A-Z][a-z]{2,9}$")

    parsed = smol.openai.responses.parse(model="m", input=QUESTION, text_format=Capital).output_parsed
    schema = Capital.model_json_schema()
    config = {"format": {"type": "json_schema", "schema": schema}}
    message = smol.anthropic.messages.create(model="m", messages=ASKING, max_tokens=60, output_config=config)
    for text in (message.content[0].text, smol.ollama.chat("m", ASKING, format=schema).message.content):
        assert Capital.model_validate_json(text) == parsed


# For each turn, an agent yields the call, the prompt's tokens, and how many of them were cached.
TASK, RESULT = "What is the weather in Oslo?", "Snow, and 3 degrees below zero."


def responses_agent(clients):
    tools = [{"type": "namespace", "name": "sky", "description": "", "tools": [WEATHER | {"type": "function"}]}]
    tools[0]["tools"][0]["parameters"] = CITY
    items = [{"role": "user", "content": TASK}]
    while True:
        asked = {"tools": tools, "tool_choice": "required", "parallel_tool_calls": False, "store": False}
        with clients.openai.responses.stream(model="m", instructions=SYSTEM, input=items, **asked) as stream:
            response = stream.get_final_response()
        (call,), usage = response.output, response.usage
        assert call.namespace == "sky"
        yield (call.name, json.loads(call.arguments)), usage.input_tokens, usage.input_tokens_details.cached_tokens
        items += [call, {"type": "function_call_output", "call_id": call.call_id, "output": RESULT}]
        items.append({"role": "developer", "content": f"There are {len(items)} items."})


def anthropic_agent(clients):
    messages = [{"role": "user", "content": TASK}]
    while True:
        system = [{"type": "text", "text": text} for text in (f"x-anthropic-billing-header: {len(messages)}", SYSTEM)]
        choice = {"type": "tool", "name": "get_weather"}
        asked = {"tools": [WEATHER | {"input_schema": CITY}], "tool_choice": choice, "max_tokens": 60}
        with clients.anthropic.messages.stream(model="m", system=system, messages=messages, **asked) as stream:
            message = stream.get_final_message()
        (call,) = message.content
        assert message.stop_reason == "tool_use"
        yield (call.name, call.input), whole_prompt(message.usage), message.usage.cache_read_input_tokens
        result = {"type": "tool_result", "tool_use_id": call.id, "content": RESULT}
        messages += [{"role": "assistant", "content": message.content}, {"role": "user", "content": [result]}]
        messages.append({"role": "system", "content": f"There are {len(messages)} messages."})


@pytest.mark.parametrize("agent", [responses_agent, anthropic_agent])
def test_a_tool_loop_prefills_no_turn_twice(smol, agent):
    turns, before = agent(smol), 0
    for _ in range(3):
        (name, arguments), tokens, cached = next(turns)
        assert name == "get_weather" and arguments in ({"city": "Paris"}, {"city": "Oslo"})
        assert tokens > cached >= before
        before = tokens


def test_ollamas_tool_loop_prefills_no_turn_twice(smol):
    """Its API cannot demand a call, so the history has some for the model to follow."""
    tools = [{"type": "function", "function": WEATHER | {"parameters": CITY}}]
    call = {"function": {"name": "get_weather", "arguments": {"city": "Paris"}}}
    turn = [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_name": "get_weather", "content": RESULT},
    ]
    messages = [{"role": "user", "content": TASK}, *turn, *turn, *turn]
    for _ in range(2):
        before = smol.server.metric("prompt_tokens_total") - smol.server.metric("cached_tokens_total")
        reply = smol.ollama.chat("m", messages, tools=tools)
        prefilled = smol.server.metric("prompt_tokens_total") - smol.server.metric("cached_tokens_total") - before
        assert reply.message.tool_calls[0].function.name == "get_weather"
        messages += [reply.message, turn[1]]
    assert prefilled < 40 < reply.prompt_eval_count / 5


def test_ollama_describes_and_loads_the_model(smol):
    (listed,), (running,), shown = smol.ollama.list().models, smol.ollama.ps().models, smol.ollama.show("smol")
    assert listed.model == running.model == "smol" and len(listed.digest) == 64 and listed.size > 200e6
    assert listed.modified_at.year >= 2025 and shown.capabilities == ["completion", "tools"]
    assert shown.modelinfo[f"{shown.details.family}.context_length"] == running.context_length == 8192
    assert smol.ollama.generate("smol").done_reason == smol.ollama.chat("smol").done_reason == "load"


def test_ollama_embeds_as_openai_does(trained):
    with clients_of(*trained("sentence-transformers/all-MiniLM-L6-v2")) as clients:
        texts = ["A cat sat.", "word " * 600]
        answer = clients.openai.embeddings.create(
            model="m", input=texts, encoding_format="float", extra_body={"truncate": True}
        )
        expected = np.float32([item.embedding for item in answer.data])
        np.testing.assert_array_equal(np.float32(clients.ollama.embed("m", texts).embeddings), expected)
        np.testing.assert_array_equal(np.float32(clients.ollama.embeddings("m", texts[0]).embedding), expected[0])
        with pytest.raises(ollama.ResponseError, match=r"input\[1\] has"):
            clients.ollama.embed("m", texts, truncate=False)


def test_each_takes_an_image(shared_gemcut, compiled):
    with clients_of(shared_gemcut, compiled(TOWERS / "gemma4_e2b"), "--temp", 1, "-n", 40) as clients:
        seeded, data = {"seed": 3}, base64.b64encode((MEDIA / "wide.png").read_bytes()).decode()
        chats = [
            clients.openai.chat.completions.create(model="m", messages=[user(name, "Hi")], **seeded).choices[0]
            for name in ("wide.png", "flipped.png")
        ]
        text = chats[0].message.content
        assert text != chats[1].message.content

        parts = [{"type": "input_image", "image_url": f"data:image/png;base64,{data}"}]
        items = [{"role": "user", "content": [*parts, {"type": "input_text", "text": "Hi"}]}]
        assert clients.openai.responses.create(model="m", input=items, extra_body=seeded).output_text == text
        blocks = [{"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}]
        messages = [{"role": "user", "content": [*blocks, {"type": "text", "text": "Hi"}]}]
        message = clients.anthropic.messages.create(model="m", messages=messages, max_tokens=40, extra_body=seeded)
        assert "".join(block.text for block in message.content if block.type == "text") == text
        assert clients.ollama.generate("m", "Hi", images=[MEDIA / "wide.png"], options=seeded).response == text
        messages = [{"role": "user", "content": "Hi", "images": [MEDIA / "wide.png"]}]
        assert clients.ollama.chat("m", messages, options=seeded).message.content == text


def test_each_client_reads_its_own_error(shared_gemcut, talker):
    with clients_of(shared_gemcut, talker, key="wrong") as clients:
        with pytest.raises(openai.AuthenticationError, match="the API key is missing"):
            clients.openai.responses.create(model="m", input="Hi")
        with pytest.raises(anthropic.AuthenticationError) as raised:
            clients.anthropic.messages.create(model="m", messages=ASKING, max_tokens=1)
        assert (raised.value.body["type"], raised.value.body["error"]["type"]) == ("error", "authentication_error")
        with pytest.raises(ollama.ResponseError) as raised:
            clients.ollama.list()
        assert raised.value.status_code == 401 and raised.value.error.startswith("the API key is missing or wrong")
