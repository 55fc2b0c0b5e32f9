"""The soak's questions, and how each API asks one and reads its answer."""

import json
import random
from collections.abc import Callable
from dataclasses import dataclass

from server_process import Json

CHAT = "/v1/chat/completions"
TOPICS = ["rain", "bread", "trains", "owls", "chess", "tides", "glass", "bees"]


def question(seed: int, models: list[str]) -> Json:
    """As a chat's body."""
    chance = random.Random(seed)
    system = f"You know much about {chance.choice(TOPICS[:3])}. " * chance.choice([1, 20])
    asked = f"Tell me about {' and '.join(chance.choices(TOPICS, k=chance.randint(1, 30)))}."
    body: Json = {"messages": [{"role": "system", "content": system}, {"role": "user", "content": asked}]}
    body |= {"max_tokens": chance.choice([4, 24, 150]), "temperature": chance.choice([0, 0.8]), "seed": seed}
    body["model"] = models[seed % len(models)]
    return body | ({"response_format": {"type": "json_object"}} if seed % 8 == 0 else {"logprobs": True})


def gist(choices: list[Json]) -> tuple[str, list[float]]:
    """The text and the logprobs of a whole chat's reply, or of its chunks."""
    text = "".join((choice.get("message") or choice["delta"]).get("content") or "" for choice in choices)
    return text, [
        token["logprob"] for choice in choices for token in (choice["logprobs"] or {"content": []})["content"]
    ]


def sampling(chat: Json) -> Json:
    schema = {"json_schema": {"type": "object"}} if "response_format" in chat else {}
    return {name: chat[name] for name in ("temperature", "seed")} | schema


@dataclass(frozen=True)
class Api:
    route: str
    body: Callable[[Json], Json]  # From a chat's.
    text: Callable[[Json], str]  # Of one streamed event.

    def streamed_text(self, stream: bytes) -> str:
        lines = (line.removeprefix(b"data: ") for line in stream.split(b"\n"))
        return "".join(self.text(json.loads(line)) for line in lines if line.startswith(b"{"))


OTHER_APIS = [
    Api(
        "/v1/responses",
        lambda chat: {"input": chat["messages"], "max_output_tokens": chat["max_tokens"]} | sampling(chat),
        lambda event: event["delta"] if event["type"] == "response.output_text.delta" else "",
    ),
    Api(
        "/v1/messages",
        lambda chat: (
            {
                "system": chat["messages"][0]["content"],
                "messages": chat["messages"][1:],
                "max_tokens": chat["max_tokens"],
            }
            | sampling(chat)
        ),
        lambda event: event["delta"]["text"] if event["type"] == "content_block_delta" else "",
    ),
    Api(
        "/api/chat",
        lambda chat: {"messages": chat["messages"], "options": {"num_predict": chat["max_tokens"]} | sampling(chat)},
        lambda event: event["message"]["content"],
    ),
]


def encoder_requests(encoder: str, reranker: str) -> list[tuple[str, Json]]:
    """Routes and bodies."""
    return [
        ("/v1/embeddings", {"model": encoder, "input": TOPICS}),
        ("/api/embed", {"model": encoder, "input": " ".join(TOPICS)}),
        ("/v1/rerank", {"model": reranker, "query": "weather", "documents": TOPICS}),
    ]
