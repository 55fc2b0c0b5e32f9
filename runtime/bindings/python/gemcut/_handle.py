"""What makes the library's handles safe in Python: Ctrl-C, other threads, and use after close."""

import ctypes
import functools
import os
import threading
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from typing import Self, TypeVar

from gemcut._library import ProgressCallback, library

Progress = Callable[[str, int, int], object]
Result = TypeVar("Result")


@functools.cache
def worker(_process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, "gemcut")


class Watch:
    def __init__(self, progress: Progress | None = None):
        self.pointer = pointer = ctypes.c_void_p()
        self.failures = failures = list[BaseException]()

        def report(_: object, stage: bytes, done: int, total: int) -> None:
            try:
                if progress is not None and not failures:
                    progress(stage.decode(), done, total)
            except BaseException as failure:
                failures.append(failure)
                library.gemcut_watch_cancel(pointer)

        self.callback = None if progress is None else ProgressCallback(report)
        library.gemcut_watch_new(self.callback, None, ctypes.byref(pointer))
        weakref.finalize(self, library.gemcut_watch_free, pointer).atexit = False

    def cancel(self) -> None:
        library.gemcut_watch_cancel(self.pointer)

    def run(self, call: Callable[[], Result], *, is_brief: bool = False) -> Result:
        """Python hears Ctrl-C only on the main thread, and not inside a call, so another thread makes that one's.

        That is too slow to do for each token. A brief call is made here, unless Ctrl-C could be lost in its callback.
        """
        try:
            if (is_brief and self.callback is None) or threading.current_thread() is not threading.main_thread():
                return call()
            future = worker(os.getpid()).submit(call)
            try:
                return future.result()
            finally:
                while not future.done():  # It is still using the caller's handles and buffers.
                    with suppress(BaseException):
                        self.cancel()
                        future.exception()
        except KeyboardInterrupt:
            self.cancel()
            raise
        finally:
            if self.failures:
                raise self.failures.pop()


class Handle:
    """It is freed when it is closed, when its parent is, or else when it is collected."""

    def __init__(self, free: Callable[[ctypes.c_void_p], None], parent: "Handle | None" = None):
        self._pointer = ctypes.c_void_p()
        self._free = weakref.finalize(self, free, self._pointer)
        self._free.atexit = False  # A daemon thread may be using it.
        self._parent, self._children = parent, weakref.WeakSet[Handle]()
        self._turn = nullcontext() if parent is None else threading.Lock()
        self._state = threading.Condition()
        self._calls: list[Watch | None] = []
        self._is_closed, self._process = False, os.getpid()
        if parent is not None:
            parent._check()
            with parent._state:
                parent._check()
                parent._children.add(self)

    def _check(self) -> None:
        """It also comes before taking a lock, which a forked child may have inherited as held."""
        name = type(self).__name__.lower()
        if self._is_closed:
            raise ValueError(f"the {name} is closed; open another")
        if self._process != os.getpid():
            raise ValueError(f"the {name} was opened before a fork; open it in this process")

    @contextmanager
    def _using(self, watch: Watch | None = None) -> Iterator[ctypes.c_void_p]:
        self._check()
        with self._turn:
            try:
                with self._state:
                    self._calls.append(watch)
                    self._check()
                yield self._pointer
            finally:
                with self._state, suppress(ValueError):
                    self._calls.remove(watch)
                    self._state.notify_all()

    def close(self) -> None:
        """Cancels the calls that other threads are making, and waits for them. It is safe to repeat."""
        if self._process != os.getpid():
            return
        with self._state:
            self._is_closed = True
            for watch in filter(None, self._calls):
                watch.cancel()
            self._state.wait_for(lambda: not self._calls)
            children = list(self._children)
        for child in children:
            child.close()
        self._free()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
