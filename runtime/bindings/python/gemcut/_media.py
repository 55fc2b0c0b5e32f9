"""Images and sounds, and how they get into a chat's messages."""

import ctypes
import importlib
import io
import os
import weakref
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, BinaryIO, Self, TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from gemcut._library import Attachment, library

File = str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryIO

MOST_FILE_BYTES = 64 << 20


def is_file(source: object) -> TypeGuard[File]:
    return isinstance(source, str | os.PathLike | bytes | bytearray | memoryview) or hasattr(source, "read")


class Medium:
    """It is checked when it is made, and then never changes. Any models and threads may share it."""

    def __init__(self) -> None:
        self._pointer = ctypes.c_void_p()
        weakref.finalize(self, library.gemcut_medium_free, self._pointer).atexit = False

    def _read(self, from_file: Any, file: File) -> None:
        if isinstance(file, bytes | bytearray | memoryview):
            data, name = bytes(file), None
        elif isinstance(file, str | os.PathLike):
            with Path(file).open("rb") as opened:
                data, name = opened.read(MOST_FILE_BYTES + 1), os.fsencode(file)  # The library refuses the last byte.
        elif isinstance(file, io.TextIOBase):
            raise TypeError('the file is open for text; open it with the mode "rb"')
        else:
            data, name = file.read(MOST_FILE_BYTES + 1), None
        from_file(data, len(data), name, ctypes.byref(self._pointer))

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, _: object) -> Self:
        return self


class Image(Medium):
    """A path, a file or its bytes, or pixels: uint8 [height, width, 3], or a Pillow image in the mode RGB."""

    def __init__(self, source: File | ArrayLike):
        super().__init__()
        if is_file(source):
            self._read(library.gemcut_image_from_file, source)
            return
        if (mode := getattr(source, "mode", "RGB")) != "RGB":
            raise ValueError(f"the image has the mode {mode}; give its file, or convert it to RGB")
        if hasattr(source, "getexif"):  # Pillow leaves a photograph as the camera stored it.
            source = importlib.import_module("PIL.ImageOps").exif_transpose(source)
        pixels = np.ascontiguousarray(source)
        if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,):
            raise ValueError(f"the pixels are {pixels.dtype} {list(pixels.shape)}; give uint8 [height, width, 3]")
        height, width, _ = pixels.shape
        made = ctypes.byref(self._pointer)
        library.gemcut_image_from_pixels(pixels.ctypes.data, pixels.size, width, height, None, made)


class Audio(Medium):
    """A path, a file or its bytes, or [frames] or [frames, channels] at `rate` hertz: int16, or floats from -1 to 1."""

    def __init__(self, source: File | ArrayLike, rate: float | None = None):
        super().__init__()
        if is_file(source):
            if rate is not None:
                raise ValueError("a file has its own rate; leave it out, or give the samples as an array")
            self._read(library.gemcut_audio_from_file, source)
            return
        if rate is None or not 0 < rate < 1 << 31 or rate % 1:
            raise ValueError(f"the samples have a rate of {rate}; give it in whole hertz, such as rate=16000")
        given = np.asarray(source)
        if given.ndim not in (1, 2) or (given.dtype != np.int16 and given.dtype.kind != "f"):
            wanted = "floats or int16, as [frames] or [frames, channels]"
            raise ValueError(f"the samples are {given.dtype} {list(given.shape)}; give {wanted}")
        channels = 1 if given.ndim == 1 else given.shape[1]
        if channels > len(given):
            raise ValueError(f"the samples are {list(given.shape)}, with more channels than frames; transpose them")
        samples = np.ascontiguousarray(given / np.float32(32768) if given.dtype == np.int16 else given, np.float32)
        made = ctypes.byref(self._pointer)
        library.gemcut_audio_from_samples(samples.ctypes.data, samples.size, channels, int(rate), None, made)


def detach_media(messages: Iterable[Any]) -> tuple[list[Any], list[Attachment]]:
    """Takes the media out of the messages' contents, where a string may also stand for a text part."""
    rest, attachments = list(messages), []
    for index, message in enumerate(rest):
        content = message.get("content") if isinstance(message, Mapping) else None
        items = [content] if isinstance(content, Medium) else content
        if not isinstance(items, list | tuple):
            continue
        if message.get("role") == "tool" and not any(isinstance(item, Medium) for item in items):
            continue  # A tool's result may be any list.
        parts: list[Any] = []
        for item in items:
            if isinstance(item, Medium):
                attachments.append(Attachment(item._pointer, index, len(parts)))
            else:
                parts.append({"type": "text", "text": item} if isinstance(item, str) else item)
        rest[index] = {**message, "content": parts}
    return rest, attachments
