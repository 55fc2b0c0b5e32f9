"""What a tower's work on a large image costs the server, and its other clients."""

import base64
import io
import json
import re
import shutil
from contextlib import closing
from pathlib import Path

import PIL.Image
import pytest
from served import CHAT, complete, said, serving
from tiny_towers import FOLDER, change_image_processor

PATCH = 14


@pytest.fixture(scope="module")
def model(compiled, tmp_path_factory):
    """The tiny Mistral, with room for 40,000 patches."""
    folder = shutil.copytree(FOLDER / "mistral3", tmp_path_factory.mktemp("large") / "mistral3")
    config = json.loads((folder / "config.json").read_text())
    config["text_config"]["max_position_embeddings"] = 16384
    config["vision_config"]["image_size"] = 200 * PATCH
    (folder / "config.json").write_text(json.dumps(config))
    return compiled(change_image_processor(folder, {"size": {"longest_edge": 200 * PATCH}}))


def question(columns, rows):
    """About a black PNG of that many patches."""
    file = io.BytesIO()
    PIL.Image.new("L", (columns * PATCH, rows * PATCH)).save(file, "PNG")
    data = base64.b64encode(file.getvalue()).decode()
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}
    return {"messages": [{"role": "user", "content": [image]}], "max_tokens": 1}


def peak_memory(server):
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1])


@pytest.mark.linux("/proc")
def test_memory_grows_as_the_number_of_patches_and_not_as_its_square(gemcut, model):
    with serving(gemcut, model, "--no-prefix-cache") as server:
        peaks = []
        for columns, rows in [(2, 2), (56, 54), (110, 110)]:
            assert server.post(CHAT, question(columns, rows))["usage"]["prompt_tokens"] > columns * rows / 4
            peaks.append(peak_memory(server))
    assert peaks[2] - peaks[0] < 5 * (peaks[1] - peaks[0])
    assert peaks[2] - peaks[0] < 4 * 12_100**2 / 2  # Half of one head's scores.


def test_others_are_answered_while_a_tower_runs_and_hanging_up_on_it_leaves_no_trace(gemcut, model):
    small = question(2, 2) | {"temperature": 0, "logprobs": True}
    with serving(gemcut, model, "--threads", 1, "--no-prefix-cache") as server:
        alone = server.post(CHAT, small)["choices"], said(complete(server, [5], max_tokens=4))
        with closing(server.connect()) as connection:
            connection.request("POST", CHAT, json.dumps(question(200, 200) | {"stream": True}))
            server.wait_for(lambda: server.metric("tower_runs_total") == 2)
            assert said(complete(server, [5], max_tokens=4)) == alone[1]
            server.wait_for(lambda: server.metric("replies_running") == 1)
            steps = server.metric("steps_total")
        server.wait_for(lambda: server.metric("replies_running") == 0)
        assert server.metric("steps_total") == steps  # None of the image's 10,000 tokens was prefilled.
        assert server.post(CHAT, small)["choices"] == alone[0]
