"""Two replicas on a local Ray cluster, behind the official client."""

import os
import re
import socket
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path
from unittest import mock

import anthropic
import ollama
import openai
import pytest
import ray
from ray import serve

from gemcut.ray_serve import build

pytestmark = pytest.mark.extra


@pytest.fixture(scope="module")
def client(talker):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    environment = {"RAY_USAGE_STATS_ENABLED": "0", "PYTHONPATH": os.pathsep.join(sys.path)}
    with mock.patch.dict(os.environ, environment):
        memory = {"object_store_memory": 100 << 20}
        ray.init("local", num_cpus=2, num_gpus=0, include_dashboard=False, _node_ip_address="127.0.0.1", **memory)
    try:
        serve.start(http_options={"host": "127.0.0.1", "port": port})
        (command,) = re.findall(r"^serve run .*", (Path(__file__).parents[3] / "docs/ray.md").read_text(), re.MULTILINE)
        words = [word.replace("model.gemcut", str(talker)) for word in command.split()[1:]]
        words += [
            "api_key=sesame",
            "api_keys=second,third",
            "--non-blocking",
            "--address",
            ray.get_runtime_context().gcs_address,
        ]
        subprocess.run([Path(sys.executable).with_name("serve"), *words], env=os.environ | environment, check=True)
        direct = openai.DefaultHttpxClient(trust_env=False)
        yield openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="sesame", http_client=direct, max_retries=8)
    finally:
        serve.shutdown()
        ray.shutdown()


def ask(client, *turns, **fields):
    """The replica, and its answer."""
    messages = [{"role": ["user", "assistant"][i % 2], "content": turn} for i, turn in enumerate(turns)]
    fields = {"model": "any", "messages": messages, "max_tokens": 12, "seed": 3} | fields
    response = client.chat.completions.with_raw_response.create(**fields)
    return response.headers["X-Gemcut-Replica"], response.parse()


def test_conversations_are_spread_and_each_stays_with_its_prefix(client):
    replicas = set()
    for number in range(24):
        opening = f"{number} is the number of this one"
        replica, first = ask(client, opening)
        again, second = ask(client, opening, "Yes.", "And?")
        assert again == replica and second.usage.prompt_tokens_details.cached_tokens >= first.usage.prompt_tokens
        replicas.add(replica)
    assert len(replicas) == 2


def test_routes_streams_and_refusals_are_the_servers(client, talker, shared_gemcut):
    expected = shared_gemcut("run", talker, "Hi", "--seed", 3, "--max-tokens", 12).stdout.removesuffix("\n")
    assert ask(client, "Hi")[1].choices[0].message.content == expected
    assert "".join(chunk.choices[0].delta.content or "" for chunk in ask(client, "Hi", stream=True)[1]) == expected
    assert [model.id for model in client.models.list()] == [talker.name]
    with pytest.raises(openai.BadRequestError, match="top_p"):
        ask(client, "Hi", top_p=7)
    with pytest.raises(openai.AuthenticationError):
        ask(client.with_options(api_key="wrong"), "Hi")
    with pytest.raises(openai.PermissionDeniedError):
        ask(client, "Hi", extra_headers={"Origin": "https://app.example"})


def test_the_other_apis_stream_and_have_their_own_errors(client):
    root, asked = str(client.base_url).removesuffix("v1/"), {"messages": [{"role": "user", "content": "Hi"}]}
    expected = ask(client, "Hi")[1].choices[0].message.content
    with anthropic.Anthropic(
        base_url=root, api_key="sesame", http_client=anthropic.DefaultHttpxClient(trust_env=False)
    ) as other:
        with other.messages.stream(model="m", max_tokens=12, extra_body={"seed": 3}, **asked) as stream:
            assert stream.get_final_text() == expected
        with pytest.raises(anthropic.AuthenticationError) as raised:
            other.with_options(api_key="wrong").messages.create(model="m", max_tokens=1, **asked)
        assert raised.value.body["error"]["type"] == "authentication_error"
    with ollama.Client(root, headers={"X-Api-Key": "sesame"}, trust_env=False) as other:
        chunks = other.chat("m", options={"seed": 3, "num_predict": 12}, stream=True, **asked)
        assert "".join(chunk.message.content for chunk in chunks) == expected


def test_each_key_has_a_prefix_cache_of_its_own(client):
    def cached(key):
        usage = ask(client.with_options(api_key=key), "The locker is 4729")[1].usage
        return usage.prompt_tokens_details.cached_tokens > len("The locker is")

    # Two of the three share a replica.
    assert [cached(key) for key in ("sesame", "second", "third", "second")] == [False, False, False, True]


@pytest.mark.parametrize(("key", "status"), [("sesame", 413), ("wrong", 401)])
def test_a_client_that_is_still_sending_is_told(client, key, status):
    request = urllib.request.Request(
        f"{client.base_url}completions", bytes(40 << 20), {"Authorization": f"Bearer {key}"}
    )
    with pytest.raises(urllib.error.HTTPError, match=str(status)):
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)


def test_an_unknown_argument_is_refused_before_a_replica_starts():
    with pytest.raises(TypeError, match="did you mean 'api_key'"):
        build({"model": "model.gemcut", "apikey": "sesame"})


def test_service_continues_when_a_replica_is_ended(client):
    replica, before = ask(client, "Hi")
    _, stream = ask(client, "Hi", stream=True, n=128, max_tokens=30_000)
    next(stream)
    (name,) = (actor for actor in ray.util.list_named_actors(all_namespaces=True) if replica in actor["name"])
    ray.kill(ray.get_actor(**name))
    with pytest.raises(openai.APIError, match="has ended"):
        list(stream)
    other, after = ask(client, "Hi")
    assert other != replica and after.choices == before.choices
