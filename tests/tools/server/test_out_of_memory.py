"""A server that cannot get memory refuses requests, and goes on."""

import os
import resource
import sys
from pathlib import Path

import pytest
from served import CHAT, HELLO, refusal, serving

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit a process that is running")


def test_a_body_that_memory_cannot_hold_gets_503(gemcut, talker):
    gemcut.env |= {"MALLOC_ARENA_MAX": "1"}  # Or glibc has 64 MiB in reserve for each thread.
    with serving(gemcut, talker) as server:
        expected, pid = server.post(CHAT, HELLO)["choices"], server.process.pid
        mapped = int(Path(f"/proc/{pid}/statm").read_text().split()[0]) * os.sysconf("SC_PAGESIZE")
        if mapped > 1 << 40:
            pytest.skip("a sanitizer has its own allocator")
        before = resource.prlimit(pid, resource.RLIMIT_AS)
        resource.prlimit(pid, resource.RLIMIT_AS, (mapped + (32 << 20), before[1]))
        assert "memory" in refusal(server, CHAT, HELLO | {"unread": [0] * 1_000_000}, 503)["message"]
        resource.prlimit(pid, resource.RLIMIT_AS, before)
        assert server.post(CHAT, HELLO)["choices"] == expected
