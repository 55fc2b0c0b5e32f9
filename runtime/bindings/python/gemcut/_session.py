"""Logits, a step at a time."""

import ctypes
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gemcut._handle import Handle, Progress, Watch
from gemcut._library import library

Ids = Sequence[int] | NDArray[np.integer[Any]]


def as_ids(ids: Ids) -> NDArray[np.int32]:
    return np.array([operator.index(token) for token in ids], np.int32)


class Session(Handle):
    """One sequence of tokens, with its own keys and values."""

    def __init__(self, model: Handle, vocab_size: int):
        super().__init__(library.gemcut_session_free, model)
        self._vocab_size, watch = vocab_size, Watch()
        self._is_behind = False  # After a rewind, the next step may have to run earlier tokens again.
        with self._using(watch) as own, model._using(watch) as parent:
            watch.run(lambda: library.gemcut_session_new(parent, watch.pointer, ctypes.byref(own)))

    def step(self, ids: Ids, wanted: int = 1, *, progress: Progress | None = None) -> NDArray[np.float32]:
        """Appends tokens, and gives the logits after each of the last `wanted`, as [wanted, vocabulary]."""
        tokens, watch = as_ids(ids), Watch(progress)
        if not 0 <= wanted <= len(tokens):
            raise ValueError(f"wanted is {wanted}, and there are {len(tokens)} tokens; give 0 to that many")
        logits = np.empty((wanted, self._vocab_size), np.float32)
        arguments = (tokens.ctypes.data, len(tokens), wanted, logits.ctypes.data, logits.size, watch.pointer)
        with self._using(watch) as own:
            length = library.gemcut_session_length(own)
            is_brief = len(tokens) == 1 and not self._is_behind
            try:
                watch.run(lambda: library.gemcut_session_step(own, *arguments), is_brief=is_brief)
                self._is_behind = False
            except BaseException:
                self._rewind(own, length)  # Ctrl-C may have come as the step ended.
                raise
        return logits

    @property
    def length(self) -> int:
        with self._using() as own:
            return int(library.gemcut_session_length(own))

    def rewind(self, length: int) -> None:
        """Keeps only the first `length` tokens."""
        if length < 0:
            raise ValueError(f"length is {length}; give 0 or more")
        with self._using() as own:
            self._rewind(own, length)

    def _rewind(self, own: ctypes.c_void_p, length: int) -> None:
        self._is_behind = True
        library.gemcut_session_rewind(own, length)
