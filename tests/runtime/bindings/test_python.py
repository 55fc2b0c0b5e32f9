"""The Python package, held to the command line."""

import ctypes
import json
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from served import ids
from talker import BOS, encode, write_talker

import gemcut as package

ENDLESS = {"max_tokens": -1}
TOOL = {"name": "f", "parameters": {"properties": {"on": {"type": "boolean"}}, "required": ["on"]}}


@pytest.fixture(scope="module")
def model(talker):
    with package.load(talker) as opened:
        yield opened


def test_a_reply_is_the_command_lines_and_a_further_turn_is_cached(model, talker, shared_gemcut):
    reply = model.chat("Héllo", seed=3, max_tokens=30, logprobs=True)
    pieces = list(reply)
    assert reply.text + "\n" == shared_gemcut("run", talker, "Héllo", "--seed", 3, "--max-tokens", 30).stdout
    assert "".join(piece.text for piece in pieces) == reply.text and reply.finish_reason == "length"
    assert sum(len(piece.logprobs) for piece in pieces) == reply.usage.reply_tokens == 30
    first = model.chat("Hi", temperature=0, max_tokens=9, logit_bias={encode("a")[0]: 100})
    turns = [{"role": "user", "content": "Hi"}, first.message, {"role": "user", "content": "More"}]
    assert model.chat(turns, max_tokens=1).usage.cached_tokens == first.usage.prompt_tokens + 8


def test_schemas_tools_and_thoughts(model):
    assert model.chat("Hi", json_schema={"const": {"a": [1]}}).text.replace(" ", "") == '{"a":[1]}'
    tools = {"tools": [{"type": "function", "function": TOOL}], "tool_choice": "required"}
    reply = model.chat("Hi", **tools, parallel_tool_calls=False, max_tokens=99)
    (call,) = reply.calls
    assert (call.name, type(call.arguments["on"]), reply.finish_reason) == ("f", bool, "tool_calls")
    turns = [
        {"role": "user", "content": "Hi"},
        reply.message,
        {"role": "tool", "tool_call_id": call.id, "content": "1"},
    ]
    assert model.chat(turns, max_tokens=1).usage.reply_tokens == 1
    thoughtful = model.chat("Hi", reasoning_effort="high", max_tokens=5, logit_bias={encode("a")[0]: 100})
    assert (thoughtful.thought, thoughtful.text) == ("aaaaa", "")


def test_calls_that_come_at_once_are_all_given(model):
    tools = {"tools": [{"type": "function", "function": {"name": "f"}}], "tool_choice": "required"}
    bias = {model.tokenize(text, add_special=False, parse_special=True)[0]: 50 for text in ("[TOOL_CALLS]", "}")}
    reply = model.chat("Hi", **tools, logit_bias=bias, max_tokens=5 * 6, temperature=0)
    model.chat("Hi", max_tokens=100).usage  # noqa: B018 - By now the first has ended, unread.
    assert len({call.id for call in reply.calls}) == 6


def test_any_number_of_chats_wait_their_turn(talker):
    with package.load(talker, parallel=2) as model:
        replies = [model.chat("Hi", max_tokens=1) for _ in range(400)]
        assert {reply.usage.reply_tokens for reply in replies} == {1}


def test_a_web_server_of_ones_own_can_still_turn_clients_away(talker):
    body = json.dumps({"prompt": "a", "max_tokens": 1, "stream": True}).encode()
    with package.load(talker, parallel=1) as model:
        responses = [model.respond("POST", "/completions", body) for _ in range(259)]
        assert [response.wait()[0] for response in responses[:258]] == [200] * 257 + [429]
        while responses[0].read():
            pass
        assert responses[258].wait()[0] == 200


def test_no_salt_reaches_another_tenants_cache(model):
    def cached(tenant, salt=None):
        body = json.dumps({"prompt": "the locker is 4729", "max_tokens": 1, "cache_salt": salt}).encode()
        with model.respond("POST", "/completions", body, tenant=tenant) as response:
            return json.loads(response.read())["usage"]["prompt_tokens_details"]["cached_tokens"]

    assert [cached("ab"), cached("a"), cached("a", "b"), cached("", "ab")] == [0] * 4 and cached("ab") > 0


def test_tokens(model):
    assert model.tokenize("a é") == [BOS, *encode("a é")]
    assert model.tokenize("<bos>", add_special=False) == encode("<bos>")
    assert model.tokenize("<bos>", add_special=False, parse_special=True) == [BOS]
    assert model.detokenize(model.tokenize("</think>" * 9 + "[TOOL_CALLS]", parse_special=True)).count("</think>") == 9
    assert model.detokenize(np.array(encode("a é"))) == "a é" and model.detokenize([]) == ""
    with pytest.raises(package.Error, match="96"):
        model.detokenize([96])


def test_logits_are_the_command_lines_after_any_rewind(model, talker, logits_of):
    tokens = ids(0, 300)
    expected = logits_of(talker, tokens)
    assert np.array_equal(model.logits(tokens), expected)
    with model.session() as session:
        session.step(tokens[:200], 0)
        for length in (200, 199, 70, 0):
            session.rewind(length)
            assert np.array_equal(session.step(tokens[length : length + 1]), expected[length : length + 1])
            assert session.length == length + 1


def test_embeddings_are_the_command_lines(encoder, shared_gemcut):
    texts, stages = ["café", "", "two words"], []
    expected = np.array([*map(json.loads, shared_gemcut("embed", encoder, *texts).stdout.splitlines())], np.float32)
    with package.load(encoder) as model:
        assert np.array_equal(model.embed(texts, progress=lambda *stage: stages.append(stage)), expected)
        assert stages == [("texts", done, 3) for done in (1, 2, 3)]
        assert np.array_equal(model.embed("a", prompt_name="query"), model.embed(["ask: a"])[0])
        assert model.embed([]).shape == (0, model.embedding_size)
        for wrong in (lambda: model.embed("a" * 999), lambda: model.chat("Hi"), model.session):
            with pytest.raises(package.Error, match="; ") as raised:
                wrong()
            assert raised.value.code == "invalid"


def test_a_buffer_that_is_too_small_is_left_as_it_was(model):
    buffer, count = np.full(3, -7, np.int32), ctypes.c_size_t()
    with pytest.raises(package.Error) as raised:
        package.library.gemcut_tokenize(model._pointer, b"abcd", 4, 0, buffer.ctypes.data, 3, ctypes.byref(count))
    assert (raised.value.code, count.value, list(buffer)) == ("wrong_size", 4, [-7] * 3)


def test_the_estimate_is_inspects(talker, shared_gemcut):
    (target,) = json.loads(shared_gemcut("inspect", talker, "--json", "-c", 999).stdout)["targets"]
    memory = package.estimate(talker, context_size=999)
    assert (memory.weights, memory.kv_cache) == (target["memory"]["weights"], target["memory"]["kv_cache"])


def test_a_checkpoint_is_compiled_and_a_failure_is_told(gemcut, scratch, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", gemcut.env["XDG_CACHE_HOME"])
    monkeypatch.chdir(scratch)
    write_talker(scratch / "-a talker")
    with package.load("-a talker", device="cpu") as model:
        assert model.chat("Hi", max_tokens=4).usage.reply_tokens == 4
    assert package.compile("-a talker", device="cpu").parent.is_relative_to(gemcut.cache)
    with pytest.raises(package.Error, match=r"^compile's `quantize`: cannot quantize to \"q9\"; give .*, q8_0$"):
        package.compile("-a talker", quantize="q9")
    with pytest.raises(package.Error, match="give `device` cpu"):
        package.load("-a talker", device="foo")
    with pytest.raises(package.Error) as raised:
        package.load("none.gemcut")
    assert raised.value.code == "not_found"


def test_a_fall_back_to_the_cpu_is_logged_and_nothing_is_printed(gemcut, compiled, scratch):
    artifact = compiled(write_talker(scratch / "talker"), "--device", "vulkan,cpu", "--cpu", "native")
    script = (
        "import gemcut, logging, sys; logging.basicConfig(filename=sys.argv[2]); gemcut.load(sys.argv[1]).chat('a')"
    )
    environment = gemcut.env | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", script, artifact, scratch / "log"]
    result = subprocess.run(command, env=environment, capture_output=True, check=True)
    assert result.stdout + result.stderr == b"" and "WARNING:gemcut:running on the CPU" in (scratch / "log").read_text()


def replies_running(model):
    with model.respond("GET", "/metrics") as response:
        return b"\ngemcut_replies_running 0\n" not in response.read()


def test_ctrl_c_stops_a_call_and_leaves_the_model_usable(model):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it.

    def interrupt(*_):
        if not interrupted.is_set():
            interrupted.set()
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    with model.session() as session:
        for call in (
            lambda: session.step(ids(0, 32_000), progress=interrupt),
            lambda: model.chat("Hi", **ENDLESS, progress=interrupt).text,
        ):
            interrupted = threading.Event()
            with pytest.raises(KeyboardInterrupt):
                call()
        assert session.length == 0 and np.array_equal(session.step([5, 6], 2), model.logits([5, 6]))


def test_ctrl_c_stops_a_reply_that_has_no_callback(model):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    interrupt = threading.Timer(0.1, signal.pthread_kill, (threading.main_thread().ident, signal.SIGINT))
    pieces = []
    with pytest.raises(KeyboardInterrupt), model.chat("Hi", **ENDLESS, ignore_eos=True) as reply:
        interrupt.start()
        pieces.extend(reply)
    assert not any(piece.finish_reason for piece in pieces)
    assert model.chat("Hi", max_tokens=2, ignore_eos=True).finish_reason == "length"


def test_an_exception_in_a_callback_ends_the_call(model):
    with model.session() as session, pytest.raises(ZeroDivisionError):
        session.step(ids(0, 2000), progress=lambda *_: 1 / 0)


def test_threads_run_during_a_call_and_close_cancels_it(talker):
    model = package.load(talker)
    session, response = (
        model.session(),
        model.respond("POST", "/completions", json.dumps({"prompt": "a", "n": 128} | ENDLESS).encode()),
    )
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(response.wait)
        while not replies_running(model):
            assert not waiting.done()
        model.close()
        assert waiting.exception().code == "cancelled"
    model.close()
    for use in (lambda: model.tokenize("a"), lambda: model.chat("a"), model.session, lambda: session.step([5])):
        with pytest.raises(ValueError, match="closed"):
            use()


@pytest.mark.linux("/proc")
def test_a_reply_that_is_dropped_stops_and_then_every_thread_sleeps(talker):
    before = set(os.listdir("/proc/self/task"))

    def switches():
        own = set(os.listdir("/proc/self/task")) - before
        statuses = [open(f"/proc/self/task/{thread}/status").read() for thread in sorted(own)]  # noqa: SIM115
        assert len(own) >= 3
        return all("State:\tS" in status for status in statuses), [status.split("voluntary")[1:] for status in statuses]

    with package.load(talker, threads=3) as model:
        next(model.chat("Hi", **ENDLESS))
        for _ in range(200):
            earlier = switches()
            time.sleep(0.2)
            if earlier[0] and switches() == earlier:
                break
        assert switches() == earlier and not replies_running(model)


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"context_size": 10**9}, "give `context_size` from 1 to"),
        ({"context_size": 64}, "shorten it, or raise `context_size` if"),
        ({"kv_memory": 1024}, "`kv_memory` is 1.0 kB; raise it, or lower `context_size`"),
        ({"threads": -1}, "give `threads` from 1 to"),
        ({"device": "vulkan"}, "leave out `device`"),
        ({"chat_template": "chatml"}, "give `chat_template` Jinja source"),
    ],
)
def test_an_error_names_the_keyword_and_no_flag(talker, options, remedy):
    with pytest.raises(package.Error) as error, package.load(talker, **options) as model:
        model.chat("a" * 100)
    assert remedy in str(error.value) and " --" not in str(error.value)


def test_random_weights_are_refused(compiled, fixtures):
    with pytest.raises(Exception, match="has random weights"):
        package.load(compiled(fixtures / "models/mistral", "--random-weights"))
