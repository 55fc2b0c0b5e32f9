"""Opening a model, and all that it answers."""

import ctypes
import json
import os
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gemcut._handle import Handle, Progress, Watch
from gemcut._keywords import CHAT_FIELDS, as_json, check_keywords, take_schema_class
from gemcut._library import ADD_SPECIAL, PARSE_SPECIAL, Error, Info, LogCallback, MemoryStruct, Options, c_text, library
from gemcut._media import Medium, detach_media
from gemcut._programs import Place, compile, log
from gemcut._replies import Completion, Message, Reply, Response, Usage
from gemcut._session import Ids, Session, as_ids

MAGIC = b"GEMCUT\r\n"
DOCUMENTS_AT_ONCE = 2048  # The limit of one request.
CHATS_AT_ONCE = 256  # The most that can run together.

Conversation = str | Medium | Iterable[str | Medium] | Iterable[Message]


log_notice = LogCallback(lambda _, message: log.warning("%s", message.decode(errors="replace")))


def filled(kind: type[np.generic], guess: int, fill: Callable[..., None]) -> NDArray[Any]:
    """Calls a function that takes a buffer, its capacity and where to put its count, again if it needs more."""
    values, count = np.empty(guess, kind), ctypes.c_size_t()
    try:
        fill(values.ctypes.data, guess, ctypes.byref(count))
    except Error as error:
        if error.code != "wrong_size":
            raise
        return filled(kind, count.value, fill)
    return values[: count.value]


class Model(Handle):
    """Any number of threads may use it at once."""

    def __init__(self, artifact: Place, options: Options, progress: Progress | None = None):
        super().__init__(library.gemcut_close)
        watch, info, path = Watch(progress), Info(), os.fsencode(artifact)
        with self._using(watch) as own:
            watch.run(lambda: library.gemcut_open(path, ctypes.byref(options), watch.pointer, ctypes.byref(own)))
            library.gemcut_describe(own, ctypes.byref(info))
        self.vocab_size: int = info.vocab_size
        self.context_size: int = info.context_size
        self.embedding_size: int = info.embedding_size  # 0, unless it is an encoder.
        self.takes_images, self.takes_audio = bool(info.takes_images), bool(info.takes_audio)

    def chat(
        self,
        messages: Conversation,
        *,
        progress: Progress | None = None,
        **fields: Any,
    ) -> Reply:
        """Starts a reply. `fields` are those of the server's /v1/chat/completions, such as `temperature` or `tools`.

        In place of the messages, it takes the content of one from the user: a text, a medium, or a list of those.
        """
        check_keywords("chat()", fields, CHAT_FIELDS)
        schema_class = take_schema_class(fields)
        if isinstance(messages, dict):
            raise TypeError("a conversation is one message; give a list of messages, or to batch() a list of those")
        given: Any = messages if isinstance(messages, str | Medium) else list(messages)
        is_content = not isinstance(given, list) or (given and all(isinstance(item, str | Medium) for item in given))
        listed, attachments = detach_media([{"role": "user", "content": given}] if is_content else given)
        request = {name: as_json(value, name) for name, value in (fields | {"messages": listed}).items()}
        if isinstance(choices := request.get("n"), int | float) and choices > 1:
            raise ValueError(f"n is {choices}, and a reply is one choice; call chat() once for each, with its own seed")
        return Reply(self, request, attachments, progress, schema_class)

    def batch(self, conversations: Iterable[Conversation], **fields: Any) -> list[Reply]:
        """Does chat() for each, many at a time, and gives their whole replies in order. One failure ends them all."""
        if isinstance(conversations, str):
            raise TypeError("conversations is one string; give a list of them")
        replies: list[Reply] = []
        try:
            for index, messages in enumerate(conversations):
                if index >= CHATS_AT_ONCE:
                    deque(replies[-CHATS_AT_ONCE], maxlen=0)
                try:
                    replies.append(self.chat(messages, **fields))
                except Error as error:
                    raise Error(f"in conversation {index}, {error}", error.code) from None
            for reply in replies:
                deque(reply, maxlen=0)
        except BaseException:
            for reply in replies:
                reply.close()
            raise
        return replies

    def complete(self, prompt: str | Ids, **fields: Any) -> Completion:
        """Continues a text or some ids, with no chat template. `fields` are those of the server's /v1/completions."""
        if "stream" in fields:
            raise TypeError("complete() does not stream; leave out `stream`, or use chat()")
        if not isinstance(prompt, str) and any(isinstance(item, str) for item in prompt):
            raise TypeError("prompt is a list of texts; call complete() once for each")
        check_keywords("complete()", fields, CHAT_FIELDS - {"n", "stream", "stream_options"})
        take_schema_class(fields)
        answer = self._post("/completions", fields | {"prompt": prompt if isinstance(prompt, str) else as_ids(prompt)})
        choice, counts = answer["choices"][0], answer["usage"]
        cached = counts["prompt_tokens_details"]["cached_tokens"]
        usage = Usage(counts["prompt_tokens"], cached, counts["completion_tokens"])
        return Completion(choice["text"], choice["finish_reason"], choice["logprobs"], usage)

    def score(self, text: str, *, context: str = "") -> NDArray[np.float32]:
        """The natural logarithm of the probability of each token of `text`, which follows `context`.

        The two are tokenized as one, and a token that has some of each is scored. With no context and no BOS token,
        the first token has nothing to follow, and is left out.
        """
        if not isinstance(text, str):
            raise TypeError(f"text is a {type(text).__name__}; give score() one string")
        ids, before = self.tokenize(context + text), self.tokenize(context)
        first = next((i for i, pair in enumerate(zip(ids, before, strict=False)) if pair[0] != pair[1]), len(before))
        if len(ids) <= max(first, 1):
            return np.empty(0, np.float32)
        logprobs = self.complete(ids, echo=True, logprobs=0, max_tokens=0).logprobs or {}
        return np.array(logprobs["token_logprobs"][max(first, 1) :], np.float32)

    def tokenize(self, text: str, *, add_special: bool = True, parse_special: bool = False) -> list[int]:
        data, flags = text.encode(), ADD_SPECIAL * add_special | PARSE_SPECIAL * parse_special
        with self._using() as own:
            ids = filled(np.int32, len(data) + 4, lambda *to: library.gemcut_tokenize(own, data, len(data), flags, *to))
        return list(ids.tolist())

    def detokenize(self, ids: Ids) -> str:
        tokens = as_ids(ids)
        with self._using() as own:
            source = (own, tokens.ctypes.data, len(tokens))
            return (
                filled(np.uint8, 8 * len(tokens), lambda *to: library.gemcut_detokenize(*source, *to))
                .tobytes()
                .decode()
            )

    def session(self) -> Session:
        return Session(self, self.vocab_size)

    def logits(self, ids: Ids) -> NDArray[np.float32]:
        """Those after each token, as [tokens, vocabulary]."""
        with self.session() as session:
            return session.step(ids, len(ids))

    def embed(
        self, texts: str | Sequence[str], *, prompt_name: str | None = None, progress: Progress | None = None
    ) -> NDArray[np.float32]:
        """A vector for one text, or [texts, size] for several."""
        data = [text.encode() for text in ([texts] if isinstance(texts, str) else texts)]
        given = ((ctypes.c_char_p * len(data))(*data), (ctypes.c_size_t * len(data))(*map(len, data)), len(data))
        vectors, watch = np.empty((len(data), self.embedding_size), np.float32), Watch(progress)
        rest = (c_text(prompt_name, "prompt_name"), vectors.ctypes.data, vectors.size, watch.pointer)
        with self._using(watch) as own:
            watch.run(lambda: library.gemcut_embed(own, *given, *rest))
        return vectors.reshape(-1) if isinstance(texts, str) else vectors

    def rerank(self, query: str, documents: Sequence[str], *, truncate: bool = False) -> NDArray[np.float32]:
        """A reranker's score for each document, in their order."""
        if isinstance(documents, str):
            raise TypeError("documents is one string; give a list of them")
        scores = np.empty(len(documents), np.float32)
        for first in range(0, len(documents), DOCUMENTS_AT_ONCE):
            some = list(documents[first : first + DOCUMENTS_AT_ONCE])
            body = {"query": query, "documents": some, "truncate": truncate, "return_documents": False}
            for result in self._post("/rerank", body, f"from document {first} on: " if first else "")["results"]:
                scores[first + result["index"]] = result["relevance_score"]
        return scores

    def _post(self, path: str, fields: dict[str, Any], error_start: str = "") -> Any:
        body = json.dumps({name: as_json(value, name) for name, value in fields.items()})
        with self.respond("POST", path, body.encode()) as response:
            status, answer = response.wait()[0], json.loads(b"".join(iter(response.read, b"")))
        if status != 200:
            raise Error(error_start + answer["error"]["message"], "invalid" if status == 400 else "failed")
        return answer

    def respond(self, method: str, path: str, body: bytes = b"", *, tenant: str = "") -> Response:
        """Answers one of the server's routes, for a web server of your own. Tenants share no cached prefixes."""
        return Response(self, method, path, body, tenant)


def artifact_of(model: Place, device: str | None, lora: Place | None = None) -> Path:
    path = Path(model)
    if lora is not None:
        return compile(model, device=device, lora=lora)
    if path.suffix == ".gemcut" and "\0" not in str(path):
        return path
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(MAGIC)) == MAGIC:
                return path
    return compile(model, device=device)


def load(
    model: Place,
    *,
    device: str | None = None,
    lora: Place | None = None,
    context_size: int = 0,
    threads: int = 0,
    parallel: int = 0,
    kv_memory: int = 0,
    chat_template: str | None = None,
    name: str | None = None,
    speculation: bool = True,
    sessions_only: bool = False,
    progress: Progress | None = None,
) -> Model:
    """Opens an artifact. Anything else that `gemcut run` takes is first compiled into the cache. 0 gives a default."""
    options = Options(
        device=c_text(device, "device"),
        name=c_text(Path(model).name if name is None else name, "name"),
        chat_template=c_text(chat_template, "chat_template"),
        context_size=context_size,
        kv_memory=kv_memory,
        threads=threads,
        parallel=parallel,
        no_speculation=not speculation,
        sessions_only=sessions_only,
        log=log_notice,
    )
    return Model(artifact_of(model, device, lora), options, progress)


@dataclass(frozen=True)
class Memory:
    """In bytes, with one full context of that many tokens."""

    context_size: int
    weights: int
    kv_cache: int
    scratch: int


def estimate(model: Place, *, device: str | None = None, context_size: int = 0) -> Memory:
    options, memory = Options(device=c_text(device, "device"), context_size=context_size), MemoryStruct()
    library.gemcut_estimate(os.fsencode(artifact_of(model, device)), ctypes.byref(options), ctypes.byref(memory))
    return Memory(memory.context_size, memory.weights, memory.kv_cache, memory.scratch)
