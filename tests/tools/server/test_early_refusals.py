"""A client that sends its whole body before it reads must still get its refusal."""

import json
import socket
import subprocess
import urllib.error
import urllib.request

import pytest
import requests
from served import CHAT, HELLO, serving
from server_process import HOST

MEGABYTE = b" " * (1 << 20)
LARGE = 40 * MEGABYTE  # Far more than sockets buffer.


def by_urllib(url, is_chunked, headers):
    request = urllib.request.Request(url, iter([LARGE]) if is_chunked else LARGE, headers)
    with pytest.raises(urllib.error.HTTPError) as raised:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
    return raised.value.code, json.load(raised.value)


def by_requests(url, is_chunked, headers):
    with requests.Session() as session:
        session.trust_env = False
        response = session.post(url, iter([LARGE]) if is_chunked else LARGE, headers=headers)
        return response.status_code, response.json()


def by_curl(url, is_chunked, headers):
    flags = ["-X", "POST", "-T", "-"] if is_chunked else ["--data-binary", "@-"]
    flags += [f"-H{name}: {value}" for name, value in headers.items()]
    command = ["curl", "-s", "--noproxy", "*", "-w", "%{http_code}", *flags, url]
    output = subprocess.run(command, input=LARGE, capture_output=True, check=True).stdout
    return int(output[-3:]), json.loads(output[:-3])


@pytest.fixture(scope="module")
def guarded(shared_gemcut, talker):
    with serving(shared_gemcut, talker, "--api-key", "sesame") as started:
        yield started


@pytest.mark.parametrize("is_chunked", [False, True])
@pytest.mark.parametrize("send", [by_urllib, by_requests, by_curl])
def test_a_client_that_is_still_sending_is_told(guarded, send, is_chunked):
    url = f"http://{HOST}:{guarded.port}{CHAT}"
    for headers, expected in [({"X-Api-Key": "sesame"}, 413), ({}, 401), ({"Origin": "https://app.example"}, 403)]:
        status, answer = send(url, is_chunked, headers)
        assert status == expected and "; " in answer["error"]["message"]


def test_a_body_without_an_end_is_answered_and_then_cut_off(server):
    chunk = b"100000\r\n" + MEGABYTE + b"\r\n"
    with socket.create_connection((HOST, server.port), timeout=50) as connection:
        connection.sendall(
            f"POST {CHAT} HTTP/1.1\r\nHost: {HOST}\r\nTransfer-Encoding: chunked\r\n\r\n".encode() + 9 * chunk
        )
        assert connection.recv(12) == b"HTTP/1.1 413"
        with pytest.raises(ConnectionError):
            for _ in range(5000):
                connection.sendall(chunk)
    assert server.post(CHAT, HELLO)["choices"]
