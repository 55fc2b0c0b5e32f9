"""The server's routes over several replicas of a model, on Ray Serve. docs/ray.md is the manual."""

import asyncio
import hashlib
import hmac
import inspect
import json
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from ray import serve
from ray.exceptions import RayError
from ray.serve.config import RequestRouterConfig
from ray.serve.exceptions import BackPressureError
from ray.serve.experimental.consistent_hash_router import ConsistentHashRouter
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse

import gemcut
from gemcut._keywords import check_keywords

MOST_BODY_BYTES = 8 << 20
MOST_DISCARDED_BYTES, LONGEST_DISCARDING_SECONDS = 1 << 30, 60
MOST_WAITING = 256
KEY_CHARACTERS = 256  # Of a prompt that is no chat.
ANTHROPIC_ERRORS = {
    401: "authentication_error",
    403: "permission_error",
    413: "request_too_large",
    429: "rate_limit_error",
    503: "overloaded_error",
}


def conversation_key(tenant: str, body: bytes) -> str:
    """The same for every turn of a conversation, or else empty. A system prompt alone would send all to one replica."""
    try:
        request = json.loads(body)
        if isinstance(turns := request.get("messages", request.get("input")), list):
            start = next(turn["content"] for turn in turns if turn.get("role") == "user")
        else:
            start = request.get("prompt", turns)[:KEY_CHARACTERS]
        # With the tenant and the salt, a client cannot choose to land beside another's conversation.
        parts = [tenant, request.get("cache_salt"), request.get("prompt_cache_key") or start]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
    except (ValueError, AttributeError, LookupError, TypeError, StopIteration, RecursionError):
        return ""  # A replica says what is wrong with it.


class Replica:
    def __init__(self, model: str, most_requests: int, options: dict[str, Any]):
        self.model = gemcut.load(model, **options)
        self.threads = ThreadPoolExecutor(most_requests)

    async def respond(self, tenant: str, method: str, path: str, body: bytes) -> AsyncIterator[Any]:
        """Yields the status, the content type and this replica's name, and then the pieces of the body."""
        loop = asyncio.get_running_loop()
        with self.model.respond(method, path, body, tenant=tenant) as response:
            yield *await loop.run_in_executor(self.threads, response.wait), serve.get_replica_context().replica_tag
            while piece := await loop.run_in_executor(self.threads, response.read):
                yield piece

    async def check_health(self) -> None:
        with self.model.respond("GET", "/health") as response:
            if response.wait()[0] != 200:
                raise RuntimeError(response.read().decode())


def api_of(path: str) -> str:
    """The first name in the path, such as "messages" or "api"."""
    return next((name for name in path.split("/") if name not in ("", "v1")), "")


def error_object(path: str, status: int, message: str) -> dict[str, Any]:
    if api_of(path) == "api":
        return {"error": message}
    if api_of(path) == "messages":
        return {"type": "error", "error": {"type": ANTHROPIC_ERRORS[status], "message": message}}
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": None}}


def refusal(path: str, status: int, message: str) -> Response:
    return JSONResponse(
        error_object(path, status, message), status, {"Retry-After": "1"} if status in (429, 503) else None
    )


REPLICA_ENDED = "the replica that had this request has ended; send it again"


def last_event(path: str) -> str:
    """For a stream whose replica has ended."""
    error = error_object(path, 503, REPLICA_ENDED)
    if api_of(path) == "api":
        return f"{json.dumps(error)}\n"
    name = "event: error\n" if api_of(path) == "messages" else ""
    return f"{name}data: {json.dumps(error)}\n\n"


async def rest_of(path: str, pieces: Any) -> AsyncIterator[bytes]:
    try:
        async for piece in pieces:
            yield piece
    except RayError:
        yield last_event(path).encode()
    finally:
        pieces.cancel()


async def discard(parts: AsyncIterator[bytes]) -> None:
    """A client that is still sending when its connection closes never reads its refusal."""
    count = 0
    with suppress(TimeoutError, ClientDisconnect):
        async with asyncio.timeout(LONGEST_DISCARDING_SECONDS):
            async for part in parts:
                if (count := count + len(part)) > MOST_DISCARDED_BYTES:
                    return


class Ingress:
    def __init__(self, replicas: Any, api_keys: list[str]):
        self.replicas, self.api_keys = replicas, [key.encode() for key in api_keys]

    def tenant_of(self, request: Request) -> str | None:
        """None unless it may be served."""
        if not self.api_keys or request.url.path in ("/health", "/v1/health"):
            return ""
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            given = request.headers.get("x-api-key", "")
        if any(hmac.compare_digest(given.encode(), key) for key in self.api_keys):
            return hashlib.sha256(given.encode()).hexdigest()
        return None

    async def __call__(self, request: Request) -> Response:
        parts = request.stream()
        response = await self.answer(request, parts)
        await discard(parts)
        return response

    async def answer(self, request: Request, parts: AsyncIterator[bytes]) -> Response:
        path = request.url.path.removeprefix(request.scope["root_path"]).replace("\0", "%00")
        if "origin" in request.headers:
            return refusal(path, 403, "web pages may not use this server; put a proxy before it")
        if (tenant := self.tenant_of(request)) is None:
            return refusal(path, 401, 'the API key is missing or wrong; send it as "Authorization: Bearer KEY"')
        body = bytearray()
        async for part in parts:
            body += part
            if len(body) > MOST_BODY_BYTES:
                return refusal(path, 413, "the body is larger than 8 MiB; send less")
        replicas = self.replicas.options(stream=True, session_id=conversation_key(tenant, bytes(body)))
        pieces = replicas.respond.remote(tenant, request.method, path, bytes(body))
        try:
            status, content_type, replica = await anext(pieces)
            headers = {"Content-Type": content_type, "X-Gemcut-Replica": replica}
            if content_type in ("text/event-stream", "application/x-ndjson"):
                return StreamingResponse(rest_of(path, pieces), status, headers)
            return Response(b"".join([piece async for piece in pieces]), status, headers)
        except BackPressureError:
            return refusal(path, 429, "too many requests are waiting; try again soon")
        except RayError:
            return refusal(path, 503, REPLICA_ENDED)


def keys_of(args: dict[str, Any]) -> list[str]:
    several = args.get("api_keys", [])
    keys = several.split(",") if isinstance(several, str) else several
    keys = [str(key).strip() for key in [*keys, args.get("api_key")] if key is not None]
    if not all(keys):
        raise ValueError("an API key is empty; choose another")
    return keys


def build(args: dict[str, Any]) -> Any:
    """An application for `serve run`. Beside a few arguments of its own, it takes those of `load`."""
    own = ("replicas", "gpus", "api_key", "api_keys")
    check_keywords("build()", args, {*own, *inspect.signature(gemcut.load).parameters})
    counts = ("replicas", "threads", "parallel", "context_size", "kv_memory")
    options = {name: int(value) if name in counts else value for name, value in args.items() if "api_key" not in name}
    if "model" not in options:
        raise ValueError("there is no model; give model=PATH, with a path that every node has")
    model, count = str(options.pop("model")), options.pop("replicas", 2)
    resources = {"num_cpus": options.setdefault("threads", 1), "num_gpus": float(options.pop("gpus", 0))}
    # A conversation waits for its own replica behind as many as are running there, and only then tries another.
    most_requests = 2 * options.setdefault("parallel", 16)
    replicas = serve.deployment(Replica).options(
        num_replicas=count,
        max_ongoing_requests=most_requests,
        max_queued_requests=MOST_WAITING,
        ray_actor_options=resources,
        request_router_config=RequestRouterConfig.model_validate({"request_router_class": ConsistentHashRouter}),
    )
    ingress = serve.deployment(Ingress).options(
        max_ongoing_requests=count * most_requests + 2 * MOST_WAITING, ray_actor_options={"num_cpus": 0}
    )
    return ingress.bind(replicas.bind(model, most_requests, options), keys_of(args))
