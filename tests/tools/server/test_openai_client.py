"""The official client on trained models, with every answer checked against OpenAI's specification."""

import datetime
import json
from contextlib import contextmanager
from typing import Annotated, Literal

import jsonschema
import numpy as np
import openai
import pydantic
import pytest
from served import serving

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # For /v1/completions.

FRANCE = {"model": "any", "messages": [{"role": "user", "content": "What is the capital of France?"}], "temperature": 0}


@contextmanager
def client_of(gemcut, model, *flags):
    with (
        serving(gemcut, model, "--api-key", "sesame", *flags) as server,
        openai.OpenAI(
            base_url=server.url, api_key="sesame", max_retries=0, http_client=openai.DefaultHttpxClient(trust_env=False)
        ) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client(trained):
    with client_of(*trained("HuggingFaceTB/SmolLM2-135M-Instruct"), "--alias", "smol") as opened:
        yield opened


@pytest.fixture(scope="module")
def encoder(trained):
    with client_of(*trained("sentence-transformers/all-MiniLM-L6-v2")) as opened:
        yield opened


def test_models(client):
    assert [model.id for model in client.models.list()] == [client.models.retrieve("any").id] == ["smol"]


def test_a_chat_streamed_or_not_and_a_further_turn(client):
    answer = client.chat.completions.create(**FRANCE, max_completion_tokens=30, logprobs=True, top_logprobs=2)
    choice = answer.choices[0]
    assert "Paris" in choice.message.content and choice.finish_reason == "stop"
    assert b"".join(bytes(token.bytes) for token in choice.logprobs.content).decode() == choice.message.content
    assert all(token.top_logprobs[0].logprob == token.logprob < 0 for token in choice.logprobs.content)

    with client.chat.completions.stream(**FRANCE, stream_options={"include_usage": True}) as stream:
        streamed = stream.get_final_completion()
    assert streamed.choices[0].message.content == choice.message.content
    assert streamed.usage.prompt_tokens_details.cached_tokens == answer.usage.prompt_tokens - 1

    messages = [*FRANCE["messages"], choice.message, {"role": "user", "content": "And the capital of Italy?"}]
    further = client.chat.completions.create(**FRANCE | {"messages": messages}, max_tokens=12)
    assert "Rome" in further.choices[0].message.content
    assert further.usage.prompt_tokens_details.cached_tokens == answer.usage.total_tokens - 1


def test_completions_streamed_or_not(client):
    asked = {"model": "any", "prompt": "1, 2, 3, 4,", "temperature": 0, "stop": " 8"}
    assert client.completions.create(**asked).choices[0].text == " 5, 6, 7,"
    chunks = client.completions.create(**asked, stream=True, echo=True)
    assert "".join(chunk.choices[0].text for chunk in chunks) == "1, 2, 3, 4, 5, 6, 7,"


class Place(pydantic.BaseModel):
    city: str = pydantic.Field(max_length=20)
    continent: Literal["Africa", "Europe"]
    millions: int = pydantic.Field(ge=1, le=99)
    founded: datetime.date | None


def test_a_reply_is_parsed_into_a_class(client):
    place = client.chat.completions.parse(**FRANCE, response_format=Place).choices[0].message.parsed
    assert place.city == "Paris"


def test_embeddings(encoder):
    texts = ["The cat sat on the mat.", "A kitten rests on a rug.", "Shares fell on Monday."]
    packed, plain = (
        np.array([one.embedding for one in encoder.embeddings.create(model="any", input=texts, **form).data], "f4")
        for form in ({}, {"encoding_format": "float"})
    )
    assert packed.shape == (3, 384) and np.array_equal(packed, plain)
    assert packed[0] @ packed[1] > 0.5 > 0.2 > packed[0] @ packed[2]
    (short,) = encoder.embeddings.create(model="any", input=texts[0], dimensions=8).data
    np.testing.assert_allclose(short.embedding, packed[0, :8] / np.linalg.norm(packed[0, :8]), atol=1e-6)
    with pytest.raises(openai.BadRequestError, match="the limit is 256"):
        encoder.embeddings.create(model="any", input="long " * 300)


class Order(pydantic.BaseModel):
    toppings: set[Literal["ham", "egg", "eel"]] = pydantic.Field(min_length=2)
    tables: set[Annotated[int, pydantic.Field(ge=1, le=4)]] = pydantic.Field(min_length=3)
    counts: dict[Literal["small", "large"], Annotated[int, pydantic.Field(multiple_of=6, gt=0, lt=99)]] = (
        pydantic.Field(min_length=2)
    )
    notes: dict[Annotated[str, pydantic.Field(pattern="^[ab]$")], bool] = pydantic.Field(min_length=2)
    price: float = pydantic.Field(multiple_of=0.25, ge=0, le=50)
    code: str = pydantic.Field(pattern="^[A-Z]+-", max_length=6)
    number: pydantic.UUID4
    photo: pydantic.Base64Bytes = pydantic.Field(max_length=8)


def test_ordinary_pydantic_types_hold_at_a_high_temperature(client):
    shape = {"type": "json_schema", "json_schema": {"name": "order", "schema": Order.model_json_schema()}}
    asked = FRANCE | {"temperature": 1.5, "seed": 0, "n": 4, "max_tokens": 400, "response_format": shape}
    for choice in client.chat.completions.create(**asked).choices:
        order, written = Order.model_validate_json(choice.message.content), json.loads(choice.message.content)
        assert (len(order.toppings), len(order.tables)) == (len(written["toppings"]), len(written["tables"]))


def test_errors_become_the_clients_exceptions(client):
    with pytest.raises(openai.AuthenticationError):
        client.with_options(api_key="wrong").models.list()
    with pytest.raises(openai.BadRequestError) as raised:
        client.chat.completions.create(**FRANCE, top_p=7)
    assert raised.value.param == "top_p"


# A template that the server takes for Qwen's. The model was not trained to call tools, so only the rules make it.
TOOL_TEMPLATE = """{# <tool_call> #}{% for m in messages %}<|im_start|>{{ m.role }}
{{ m.content }}{{ m.tool_calls|tojson if m.tool_calls }}<|im_end|>
{% endfor %}<|im_start|>assistant
"""
CALLING = FRANCE | {"tools": [openai.pydantic_function_tool(Place)], "tool_choice": "required", "max_tokens": 200}


@pytest.fixture(scope="module")
def caller(trained, tmp_path_factory):
    template = tmp_path_factory.mktemp("tools") / "template.jinja"
    template.write_text(TOOL_TEMPLATE)
    with client_of(*trained("HuggingFaceTB/SmolLM2-135M-Instruct"), "--chat-template", template) as opened:
        yield opened


def test_a_tool_is_called_streamed_or_not_and_its_result_is_taken(caller):
    choice = caller.chat.completions.parse(**CALLING, parallel_tool_calls=False).choices[0]
    (call,) = choice.message.tool_calls
    assert choice.finish_reason == "tool_calls" and isinstance(call.function.parsed_arguments, Place)
    with caller.chat.completions.stream(**CALLING, parallel_tool_calls=False) as stream:
        (streamed,) = stream.get_final_completion().choices[0].message.tool_calls
    assert streamed.function.arguments == call.function.arguments
    messages = [*FRANCE["messages"], choice.message, {"role": "tool", "tool_call_id": call.id, "content": "Paris"}]
    assert caller.chat.completions.create(**FRANCE | {"messages": messages}, max_tokens=4).choices[0].message.content


def with_nulls(schema):
    """The specification is OpenAPI 3.1, but has some of 3.0's `nullable`."""
    if isinstance(schema, list):
        return [with_nulls(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    plain = {name: with_nulls(part) for name, part in schema.items()}
    return {"anyOf": [plain, {"type": "null"}]} if schema.get("nullable") is True else plain


def test_every_kind_of_answer_follows_the_specification(client, caller, encoder, shared_data):
    schemas = with_nulls(json.loads((shared_data / "api/openapi.json").read_text())["components"]["schemas"])

    def check(name, *answers):
        root = {"$ref": f"#/components/schemas/{name}", "components": {"schemas": schemas}}
        assert answers
        for answer in answers:
            jsonschema.Draft202012Validator(root).validate(answer.to_dict(mode="json"))

    short = {"max_tokens": 3, "n": 2}
    chats = [(client, FRANCE | short), (client, FRANCE | short | {"logprobs": True, "top_logprobs": 2})]
    for on, asked in [*chats, (caller, CALLING | {"parallel_tool_calls": False})]:
        check("CreateChatCompletionResponse", on.chat.completions.create(**asked))
        chunks = on.chat.completions.create(**asked, stream=True, stream_options={"include_usage": True})
        check("CreateChatCompletionStreamResponse", *chunks)
    for asked in ({}, {"logprobs": 2}):
        asked |= {"model": "any", "prompt": "Once", "max_tokens": 3}
        check("CreateCompletionResponse", client.completions.create(**asked))
        # The specification has no finish_reason for the chunks before the last.
        check("CreateCompletionResponse", list(client.completions.create(**asked, stream=True))[-1])
    check("CreateEmbeddingResponse", encoder.embeddings.create(model="any", input=["a", "b"], encoding_format="float"))
    check("ListModelsResponse", client.models.list())
    check("Model", client.models.retrieve("any"))
    with pytest.raises(openai.NotFoundError) as raised:
        client.files.list()
    check("ErrorResponse", openai.BaseModel.construct(**raised.value.response.json()))
