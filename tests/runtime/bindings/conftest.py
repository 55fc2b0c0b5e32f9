import pytest
from served import write_long_talker
from talker import RICH_TOKENS, TEMPLATE, write_encoder

# It takes tools, and opens a thought if asked to.
RICH_TEMPLATE = TEMPLATE + "{# [TOOL_CALLS] [ARGS] #}{% if enable_thinking %}<think>{% endif %}"


@pytest.fixture(scope="session")
def talker(compiled, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bound") / "talker"
    markers = [i for i, token in enumerate(RICH_TOKENS) if token in ("\n", "\r") or token.startswith("<") and token[1:]]
    return compiled(write_long_talker(folder, template=RICH_TEMPLATE, tokens=RICH_TOKENS, suppress_tokens=markers))


@pytest.fixture(scope="session")
def encoder(compiled, tmp_path_factory):
    return compiled(write_encoder(tmp_path_factory.mktemp("bound") / "encoder"))
