import pytest
from served_hub import ServedHub


@pytest.fixture
def hub(gemcut, scratch):
    (scratch / "repository").mkdir()
    with ServedHub(scratch / "repository") as served:
        gemcut.env |= {"HF_ENDPOINT": served.endpoint, "HF_HUB_OFFLINE": "0", "no_proxy": "127.0.0.1"}
        yield served
        served.shutdown()
