import pytest
from served import serving, write_long_talker


@pytest.fixture(scope="session")
def talker_folder(tmp_path_factory):
    """A tiny Gemma 3, whose window is 8 tokens."""
    return write_long_talker(tmp_path_factory.mktemp("served") / "talker")


@pytest.fixture(scope="session")
def talker(compiled, talker_folder):
    return compiled(talker_folder)


@pytest.fixture(scope="module")
def server(shared_gemcut, talker):
    with serving(shared_gemcut, talker) as started:
        yield started
