import pytest
from talker import write_talker


@pytest.fixture
def checkpoint(scratch):
    """A tiny chat model's folder, which the test may change."""
    return write_talker(scratch / "petit modèle")


@pytest.fixture(scope="session")
def artifact(shared_gemcut, tmp_path_factory):
    """The same model, compiled."""
    folder = tmp_path_factory.mktemp("déjà compilé")
    shared_gemcut("compile", write_talker(folder / "talker"), "-o", folder / "talker.gemcut")
    return folder / "talker.gemcut"
