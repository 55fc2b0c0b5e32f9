"""Starts `gemcut serve` or llama-server on a free local port, and sends it requests."""

import http.client
import json
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from typing import Any, Self, TypeVar

HOST = "127.0.0.1"
PATIENCE = 900  # Seconds.

Json = dict[str, Any]
Found = TypeVar("Found")


class Refusal(Exception):
    """An answer with an error, which Ollama's API gives as a string."""

    def __init__(self, status: int, body: Json):
        super().__init__(status, body)
        self.status, self.body, error = status, body, body["error"]
        self.message = error if isinstance(error, str) else str(error["message"])


class Server:
    def __init__(self, command: Sequence[object], env: Mapping[str, str] | None = None):
        self.output = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self.process = subprocess.Popen(
            [*map(str, command), "--port", "0"],
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=self.output,
            stderr=self.output,
            start_new_session=True,  # A signal then reaches it through any script that started it.
        )
        try:
            self.port = int(self.wait_for(lambda: re.search(rf"http://{HOST}:([1-9]\d*)", self.log()))[1])
            self.url = f"http://{HOST}:{self.port}/v1"
            self.wait_for(lambda: self.fetch("/health")[0].status == 200)
        except BaseException:
            self.__exit__()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.process.poll() is None:
            self.send(signal.SIGKILL)
        self.process.wait()
        self.output.close()

    def send(self, number: signal.Signals) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def stop(self) -> int:
        """Stops it gracefully, and returns its exit status."""
        if self.process.poll() is None:
            self.send(signal.SIGTERM)
        return self.process.wait(PATIENCE)

    def log(self) -> str:
        return os.pread(self.output.fileno(), 1 << 24, 0).decode(errors="replace")

    def wait_for(self, find: Callable[[], Found | None]) -> Found:
        deadline = time.monotonic() + PATIENCE
        while not (found := find()):
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"the server has ended or is stuck: {self.log()[-2000:]}")
            time.sleep(0.01)
        return found

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection(HOST, self.port, timeout=PATIENCE)

    def fetch(
        self, path: str, body: bytes | None = None, method: str = "", headers: Mapping[str, str] | None = None
    ) -> tuple[http.client.HTTPResponse, bytes]:
        with closing(self.connect()) as connection:
            connection.request(method or ("GET" if body is None else "POST"), path, body, headers or {})
            response = connection.getresponse()
            return response, response.read()

    def post(self, path: str, body: Json | bytes) -> Json:
        response, text = self.fetch(path, body if isinstance(body, bytes) else json.dumps(body).encode())
        answer: Json = json.loads(text)
        if response.status != 200:
            raise Refusal(response.status, answer)
        return answer

    def stream(self, path: str, body: Json) -> Iterator[Json]:
        """The chunks of a reply. Closing the iterator hangs up."""
        with closing(self.connect()) as connection:
            connection.request("POST", path, json.dumps(body | {"stream": True}))
            with connection.getresponse() as response:
                if response.status != 200:
                    raise Refusal(response.status, json.load(response))
                for line in response:
                    if line.startswith(b"data: [DONE]"):
                        return
                    if line.startswith(b"data: "):
                        if "error" in (chunk := json.loads(line.removeprefix(b"data: "))):
                            raise Refusal(response.status, chunk)
                        yield chunk
        raise ConnectionError("the stream ended before [DONE]")

    def metric(self, name: str, labels: str = "") -> float:
        """The sum of gemcut's samples of that name whose labels hold that text."""
        samples = re.findall(rf"^gemcut_{name}(\{{.*\}})? (\S+)$", self.fetch("/metrics")[1].decode(), re.MULTILINE)
        return sum(float(value) for own, value in samples if labels in own)
