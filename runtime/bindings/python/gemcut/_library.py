"""gemcut.h, for ctypes, which releases the GIL for each call."""

import ctypes
import sys
from ctypes import CFUNCTYPE, c_char_p, c_int, c_int32, c_int64, c_size_t, c_uint32, c_void_p
from pathlib import Path
from typing import Any

CODES = [
    "ok",
    "invalid",
    "wrong_size",
    "not_found",
    "no_memory",
    "busy",
    "cancelled",
    "unavailable",
    "failed",
    "not_finite",
]
ADD_SPECIAL, PARSE_SPECIAL = 1, 2

LogCallback = CFUNCTYPE(None, c_void_p, c_char_p)
ProgressCallback = CFUNCTYPE(None, c_void_p, c_char_p, c_int64, c_int64)


class Error(Exception):
    """Its text is a cause and a remedy, and its `code` is one such as "invalid" or "no_memory"."""

    def __init__(self, message: str, code: str = "failed"):
        super().__init__(message)
        self.code = code


def fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class Struct(ctypes.Structure):
    _fields_ = fields(c_size_t, "struct_size")

    def __init__(self, **values: object):
        super().__init__(struct_size=ctypes.sizeof(self), **values)


class Options(Struct):
    _fields_ = [
        *fields(c_char_p, "device name chat_template"),
        *fields(c_int64, "context_size kv_memory"),
        *fields(c_int32, "threads parallel no_speculation sessions_only"),
        ("log", LogCallback),
        ("user", c_void_p),
    ]


class MemoryStruct(Struct):
    _fields_ = fields(c_int64, "context_size weights kv_cache scratch")


class Info(Struct):
    _fields_ = [
        *fields(c_int64, "vocab_size context_size embedding_size"),
        *fields(c_int32, "takes_images takes_audio"),
    ]


class Attachment(ctypes.Structure):
    _fields_ = [("medium", c_void_p), *fields(c_size_t, "message part")]


class DeltaStruct(Struct):
    _fields_ = [
        *fields(c_int32, "is_last choice"),
        ("text", c_void_p),
        ("text_size", c_size_t),
        ("thought", c_void_p),
        ("thought_size", c_size_t),
        *fields(c_char_p, "call_id call_name call_arguments finish_reason logprobs"),
        *fields(c_int64, "prompt_tokens cached_tokens reply_tokens"),
    ]


library = ctypes.CDLL(str(Path(__file__).parent / "lib" / f"libgemcut.{'dylib' if sys.platform == 'darwin' else 'so'}"))


def raise_error(error: int | None, *_: object) -> Any:
    if error is not None:
        code, message = library.gemcut_error_code(error), library.gemcut_error_message(error)
        library.gemcut_error_free(error)
        raise Error(message.decode(errors="replace"), CODES[code] if code < len(CODES) else "failed")


def declare() -> None:
    pointer, size, text, error = c_void_p, c_size_t, c_char_p, object()
    signatures: dict[str, list[Any]] = {  # The result comes first.
        "version": [text],
        "error_code": [c_int, pointer],
        "error_message": [text, pointer],
        "error_free": [None, pointer],
        "watch_new": [error, pointer, pointer, pointer],
        "watch_cancel": [None, pointer],
        "watch_free": [None, pointer],
        "estimate": [error, text, pointer, pointer],
        "open": [error, text, pointer, pointer, pointer],
        "close": [None, pointer],
        "describe": [error, pointer, pointer],
        "tokenize": [error, pointer, text, size, c_uint32, pointer, size, pointer],
        "detokenize": [error, pointer, pointer, size, pointer, size, pointer],
        "session_new": [error, pointer, pointer, pointer],
        "session_free": [None, pointer],
        "session_step": [error, pointer, pointer, size, size, pointer, size, pointer],
        "session_length": [size, pointer],
        "session_rewind": [error, pointer, size],
        "embed": [error, pointer, pointer, pointer, size, text, pointer, size, pointer],
        "image_from_file": [error, text, size, text, pointer],
        "audio_from_file": [error, text, size, text, pointer],
        "image_from_pixels": [error, pointer, size, c_int32, c_int32, text, pointer],
        "audio_from_samples": [error, pointer, size, c_int32, c_int32, text, pointer],
        "medium_free": [None, pointer],
        "chat": [error, pointer, pointer, size, text, pointer, pointer],
        "chat_with_media": [error, pointer, pointer, size, pointer, size, text, pointer, pointer],
        "reply_next": [error, pointer, pointer],
        "reply_poll": [error, pointer, pointer],
        "reply_free": [None, pointer],
        "respond_to": [error, pointer, text, text, text, text, size, pointer, pointer],
        "response_status": [c_int32, pointer],
        "response_content_type": [text, pointer],
        "response_read": [error, pointer, pointer, pointer],
        "response_free": [None, pointer],
    }
    for name, (result, *arguments) in signatures.items():
        function = getattr(library, f"gemcut_{name}")
        function.restype, function.argtypes = pointer if result is error else result, arguments
        if result is error:
            function.errcheck = raise_error


declare()


def c_text(text: str | None, name: str) -> bytes | None:
    if text is not None and "\0" in text:
        raise ValueError(f"{name} has a NUL character; remove it")
    return None if text is None else text.encode()
