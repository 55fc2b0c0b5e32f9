"""A chat's reply and a route's response, each read as it is written."""

import ctypes
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from gemcut._handle import Handle, Progress, Watch
from gemcut._library import Attachment, DeltaStruct, c_text, library

Message = dict[str, Any]


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Delta:
    text: str
    thought: str
    call: ToolCall | None
    logprobs: list[dict[str, Any]]
    finish_reason: str | None


@dataclass(frozen=True)
class Usage:
    prompt_tokens: int
    cached_tokens: int
    reply_tokens: int


@dataclass(frozen=True)
class Completion:
    text: str
    finish_reason: str
    logprobs: dict[str, list[Any]] | None
    usage: Usage


def delta_of(raw: DeltaStruct) -> Delta:
    call = raw.call_name and ToolCall(raw.call_id.decode(), raw.call_name.decode(), json.loads(raw.call_arguments))
    return Delta(
        ctypes.string_at(raw.text, raw.text_size).decode(),
        ctypes.string_at(raw.thought, raw.thought_size).decode(),
        call or None,
        json.loads(raw.logprobs) if raw.logprobs else [],
        raw.finish_reason.decode() or None,
    )


class Reply(Handle):
    """Iterating gives its pieces. Its properties wait for the end. Closing cancels it."""

    def __init__(
        self,
        model: Handle,
        request: dict[str, Any],
        attachments: list[Attachment],
        progress: Progress | None,
        schema_class: Any = None,
    ):
        super().__init__(library.gemcut_reply_free, model)
        self._schema_class = schema_class
        self._watch = watch = Watch(progress)
        self._deltas: list[Delta] = []
        self._usage: Usage | None = None
        body = json.dumps(request, allow_nan=False).encode()
        given = (None, 0, (Attachment * len(attachments))(*attachments), len(attachments), body, watch.pointer)
        with self._using(watch) as own, model._using(watch) as parent:
            watch.run(lambda: library.gemcut_chat_with_media(parent, *given, ctypes.byref(own)))

    def __iter__(self) -> Iterator[Delta]:
        return self

    def __next__(self) -> Delta:
        if self._usage is None:
            raw, is_ready = DeltaStruct(), ctypes.c_int32()
            with self._using(self._watch) as own:
                while not is_ready:
                    self._watch.run(lambda: library.gemcut_reply_poll(own, ctypes.byref(is_ready)), is_brief=True)
                library.gemcut_reply_next(own, ctypes.byref(raw))
                if not raw.is_last:
                    self._deltas.append(delta := delta_of(raw))
                    return delta
                self._usage = Usage(raw.prompt_tokens, raw.cached_tokens, raw.reply_tokens)
            self.close()
        raise StopIteration

    def _whole(self) -> list[Delta]:
        for _ in self:
            pass
        return self._deltas

    @property
    def text(self) -> str:
        return "".join(delta.text for delta in self._whole())

    @property
    def parsed(self) -> Any:
        """The text as an instance of the Pydantic class that was its schema, or else as JSON."""
        if not self.text.lstrip().startswith(tuple('{["-0123456789tfn')):
            raise ValueError("the reply is not JSON; give chat() a json_schema")
        if self.finish_reason == "length":
            raise ValueError("the reply was cut before its JSON ended; raise max_tokens, or bound the schema")
        return self._schema_class.model_validate_json(self.text) if self._schema_class else json.loads(self.text)

    @property
    def thought(self) -> str:
        return "".join(delta.thought for delta in self._whole())

    @property
    def calls(self) -> list[ToolCall]:
        return [delta.call for delta in self._whole() if delta.call]

    @property
    def finish_reason(self) -> str:
        return next(delta.finish_reason for delta in self._whole() if delta.finish_reason)

    @property
    def usage(self) -> Usage:
        self._whole()
        assert self._usage is not None
        return self._usage

    @property
    def message(self) -> Message:
        """The reply as a message, for the next turn."""
        calls = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
            }
            for call in self.calls
        ]
        more = {"reasoning_content": self.thought, "tool_calls": calls}
        return {"role": "assistant", "content": self.text} | {name: value for name, value in more.items() if value}


class Response(Handle):
    """Closing it cancels it, even from another thread while `wait` waits."""

    def __init__(self, model: Handle, method: str, path: str, body: bytes, tenant: str):
        super().__init__(library.gemcut_response_free, model)
        self._model, self._watch = model, Watch()
        texts = (c_text(tenant, "tenant"), c_text(method, "method"), c_text(path, "path"))
        self._request = (*texts, body, len(body), self._watch.pointer)

    def wait(self) -> tuple[int, str]:
        """Gives the status and the content type, once the answer is whole or its stream has begun."""
        with self._using(self._watch) as own:
            if not own:
                with self._model._using(self._watch) as parent:
                    self._watch.run(lambda: library.gemcut_respond_to(parent, *self._request, ctypes.byref(own)))
            return library.gemcut_response_status(own), library.gemcut_response_content_type(own).decode()

    def read(self) -> bytes:
        """More of the body, or nothing at its end."""
        self.wait()
        piece, size = ctypes.c_void_p(), ctypes.c_size_t()
        with self._using(self._watch) as own:
            self._watch.run(lambda: library.gemcut_response_read(own, ctypes.byref(piece), ctypes.byref(size)))
            return ctypes.string_at(piece, size.value)
