"""The server on a GPU, held to the same model's logits on the CPU."""

import numpy as np
import pytest
from served import TEXT, cached, complete, ids, log_softmax, refusal, said, serving
from talker import encode, write_talker
from tiny_models import F16_KV_TOLERANCE, FOLDER


@pytest.fixture(scope="module")
def talker(tmp_path_factory):
    return write_talker(tmp_path_factory.mktemp("served") / "talker", source=FOLDER / "gemma2")


@pytest.mark.parametrize(
    ("gpu", "flags"),
    [
        ("dots", ["--device", "vulkan"]),
        ("dots", ["--device", "vulkan", "--gpu-layers", "1"]),
        pytest.param("metal", ["--device", "metal"], marks=pytest.mark.long),
    ],
    ids=["vulkan", "split", "metal"],
)
def test_replies_that_share_steps_and_part_of_a_page_are_right(on, compiled, talker, logits_of, gpu, flags):
    prompts = [ids(0, 70) + ids(i, 4 + i) for i in range(1, 4)]
    with serving(on(gpu).gemcut, compiled(talker, *flags)) as server:
        complete(server, ids(0, 80), max_tokens=1)
        answer = complete(server, prompts, max_tokens=6)
    assert cached(answer) == 3 * 70
    for i, prompt in enumerate(prompts):
        tokens = encode(said(answer, i)["text"])
        logits = logits_of(compiled(talker), prompt + tokens)[len(prompt) - 1 : -1]
        errors = said(answer, i)["logprobs"]["token_logprobs"] - log_softmax(logits)[range(6), tokens]
        assert np.abs(errors).max() < F16_KV_TOLERANCE * logits.std()


def test_a_lost_device_fails_the_request_and_then_the_server(on, compiled, talker):
    artifact = compiled(talker, "--device", "vulkan")
    # Drafts of a reply that repeats itself would finish it in fewer submissions.
    with serving(on("dots", "lost_after=30").gemcut, artifact, "--no-speculation", status=1) as server:
        error = refusal(server, TEXT, {"prompt": "abc", "max_tokens": 200, "ignore_eos": True}, 503)
        assert "lost" in error["message"]
        server.process.wait(100)
