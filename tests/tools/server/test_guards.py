"""Who may ask, how much, and what happens when a client or the server leaves."""

import json
import re
import signal
import socket
from contextlib import closing

import pytest
from served import CHAT, HELLO, TEXT, cached, refusal, serving
from server_process import HOST

BODY = json.dumps(HELLO).encode()
ENDLESS = {"prompt": "abc", "n": 128, "max_tokens": -1}


def status(server, path=CHAT, body=BODY, **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return server.fetch(path, body, headers=named)[0].status


def half_sent(server):
    connection = server.connect()
    connection.request("POST", CHAT, BODY[:9], {"Content-Length": str(len(BODY)), "Expect": "100-continue"})
    assert b"100" in connection.sock.recv(1000)
    return closing(connection)


def test_it_logs_a_line_for_each_request_and_none_of_its_text(gemcut, talker):
    with serving(gemcut, talker) as server:
        tokens = server.post(CHAT, HELLO)["usage"]["prompt_tokens"]
        refusal(server, CHAT, {"messages": [{"role": "Hello", "content": "Hello"}]})
        refusal(server, CHAT, HELLO | {"logit_bias": {"Hello": 1}})
        assert status(server, "/a%0Ab?Hello", None) == 404
        with closing(server.stream(TEXT, ENDLESS)) as chunks:
            next(chunks)
        server.stop()
        first, _, *lines = re.sub(r"\d+\.\d+ s", "T", server.log()).replace("gemcut: ", "").splitlines()
    assert first.endswith(f" at http://127.0.0.1:{server.port}/v1")
    assert sorted(line.replace("the client has gone", "the connection ended") for line in lines) == [
        "GET /a?b 404 in T: unknown_route",
        "GET /health 200 in T",
        f"POST {CHAT} 200 in T: prompt of {tokens} tokens (0 cached) in T, reply of 8 in T",
        f"POST {CHAT} 400 in T: invalid logit_bias",
        f"POST {CHAT} 400 in T: invalid messages[0]",
        f"POST {TEXT} 200 in T: the connection ended",
    ]


def test_on_loopback_it_answers_only_to_its_own_names(gemcut, talker):
    with serving(gemcut, talker, "--allow-host", "Llm.example", "--no-request-log") as server:
        for host in ("localhost:8080", "127.0.0.1", "[::1]:80", "a.localhost", "llm.example:443"):
            assert status(server, Host=host) == status(server, Host=host, Origin=f"http://{host}") == 200
        for host in ("other.example", "localhost.example", "127.0.0.1.example:8080"):
            assert status(server, Host=host) == status(server, "/", None, Host=host) == 403
        assert status(server, Origin=f"http://127.0.0.1:{server.port + 1}") == 403
        assert "POST" not in server.log()


@pytest.mark.parametrize(
    ("route", "shape"),
    [("/v1/responses", {"error": dict}), ("/v1/messages", {"type": str, "error": dict}), ("/api/chat", {"error": str})],
)
def test_every_api_has_the_limits_with_its_own_shape_of_error(server, route, shape):
    refused = {400: b"{", 413: b"{".ljust((8 << 20) + 1), 405: None}
    for expected, body in refused.items():
        response, text = server.fetch(route, body)
        assert (response.status, {name: type(value) for name, value in json.loads(text).items()}) == (expected, shape)


def test_a_port_in_use_is_refused_before_the_model_is_read(gemcut, server):
    assert "--port" in gemcut.error("serve", "no such model", "--port", server.port)


@pytest.mark.parametrize("in_environment", [False, True])
def test_a_key_is_needed_for_all_but_health(gemcut, talker, in_environment):
    gemcut.env |= {"GEMCUT_API_KEY": "sesame"} if in_environment else {}
    with serving(gemcut, talker, *([] if in_environment else ["--api-key", "other", "--api-key", "sesame"])) as server:
        assert refusal(server, CHAT, HELLO, 401)["code"] == "invalid_api_key"
        keys = ["Bearer sesame", "bearer sesame", "Bearer sesam", "Bearer sesames", "Bearer ", "sesame"]
        assert [status(server, Authorization=key) for key in keys] == [200, 200, 401, 401, 401, 401]
        assert status(server, X_Api_Key="sesame") == 200
        assert [status(server, path, None) for path in ("/health", "/metrics", "/v1/models")] == [200, 401, 401]
        assert "sesame" not in server.log()


def test_each_key_has_a_prefix_cache_of_its_own(gemcut, talker):
    with serving(gemcut, talker, "--api-key", "first", "--api-key", "second") as server:

        def count(headers):
            return cached(json.loads(server.fetch(CHAT, BODY, headers=headers)[1]))

        assert [count({"Authorization": f"Bearer {key}"}) for key in ("first", "second")] == [0, 0]
        assert count({"X-Api-Key": "first"}) > 0


def test_a_web_page_is_served_only_if_its_origin_is_allowed(gemcut, talker, server):
    page = "https://app.example"
    assert status(server, Origin=page) == 403
    with serving(gemcut, talker, "--allow-origin", page + "/", "--api-key", "sesame") as allowing:
        asked = {"Origin": page, "Access-Control-Request-Headers": "authorization"}
        response, _ = allowing.fetch(CHAT, method="OPTIONS", headers=asked)
        allowed = [response.getheader(f"Access-Control-Allow-{name}") for name in ("Origin", "Headers")]
        assert (response.status, allowed) == (204, [page, "authorization"])
        origins = [page, page + ".org", "null"]
        assert [status(allowing, Origin=origin, X_Api_Key="sesame") for origin in origins] == [200, 403, 403]


def test_a_body_past_the_limit_is_refused_before_it_is_sent(server):
    assert status(server, body=b"{", Content_Length=str(1 << 40)) == 413
    assert status(server, body=iter([b" " * (1 << 20)] * 9)) == 413
    assert status(server, body=b"{".ljust(8 << 20)) == 400
    assert status(server, body=b"{".ljust((8 << 20) + 1)) == 413
    assert status(server, body=BODY + b" " * (7 << 20)) == 200


def test_an_idle_client_is_dropped(gemcut, talker):
    with (
        serving(gemcut, talker, "--idle-timeout", 1) as server,
        socket.create_connection((HOST, server.port), timeout=50) as silent,
        half_sent(server) as slow,
    ):
        assert (silent.recv(1), slow.sock.recv(1)) == (b"", b"")


@pytest.mark.parametrize("streams", [False, True])
def test_a_full_queue_refuses_until_its_client_hangs_up(gemcut, talker, streams):
    with serving(gemcut, talker, "--parallel", 2, "--queue", 3) as server:
        with closing(server.connect()) as connection:
            connection.request("POST", TEXT, json.dumps(ENDLESS | {"stream": streams}))
            server.wait_for(lambda: server.metric("kv_pages", '"used"') > 0)
            assert refusal(server, CHAT, HELLO, 429)["code"] == "queue_full"
            assert status(server, "/health", None) == 200
        server.wait_for(lambda: server.metric("replies_running") + server.metric("replies_waiting") == 0)
        assert server.metric("kv_pages", '"used"') == 0 and server.metric("reply_tokens_total") < 128 * 30_000
        server.wait_for(lambda: status(server) == 200)


def test_sigterm_lets_open_requests_finish_and_refuses_new_ones(gemcut, talker):
    with serving(gemcut, talker) as server, half_sent(server) as connection:
        expected = server.post(CHAT, HELLO)["choices"]
        server.send(signal.SIGTERM)
        server.wait_for(lambda: "stopping once" in server.log())
        assert "stopping" in refusal(server, CHAT, HELLO, 503)["message"]
        assert status(server, "/health", None) == 503
        connection.send(BODY[9:])
        assert json.load(connection.getresponse())["choices"] == expected
        server.process.wait(100)


def test_a_second_signal_stops_it_now(gemcut, talker):
    with serving(gemcut, talker, status=130) as server, closing(server.stream(TEXT, ENDLESS)) as chunks:
        next(chunks)
        server.send(signal.SIGTERM)
        server.wait_for(lambda: "stopping once" in server.log())
        server.stop()
