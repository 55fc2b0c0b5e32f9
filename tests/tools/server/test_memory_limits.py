"""A model whose own context needs more address space than the process may have."""

import json
import re
import sys

import pytest
from served import CHAT, HELLO, serving
from talker import write_talker

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these limits")
CONTEXT = 1 << 22


@pytest.fixture(scope="module")
def long_talker(compiled, tmp_path_factory):
    folder = write_talker(tmp_path_factory.mktemp("limited") / "talker")
    config = json.loads((folder / "config.json").read_text())
    config.get("text_config", config)["max_position_embeddings"] = CONTEXT
    (folder / "config.json").write_text(json.dumps(config))
    return compiled(folder)


@pytest.mark.parametrize("limit", ["-v", "-d"])
def test_run_and_serve_shrink_the_context_and_answer(gemcut, long_talker, limit):
    command = ("run", long_talker, "Hello", "--temp", 0, "--max-tokens", 8, "--threads", 2)
    expected = gemcut(*command).stdout
    gemcut.prefix = ["sh", "-c", f'ulimit {limit} 600000 && exec "$@"', "sh"]
    result = gemcut(*command)
    assert result.stdout == expected and int(re.search(r"the context is (\d+)", result.stderr)[1]) < CONTEXT
    with serving(gemcut, long_talker, "--threads", 2) as server:
        assert server.post(CHAT, HELLO)["choices"][0]["message"]["content"] + "\n" == expected
