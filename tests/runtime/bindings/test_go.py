"""Runs the Go package's tests, under the race detector, with what the command line gives for their requests."""

import json
import subprocess
from pathlib import Path

import pytest
from media_requests import MEDIA, TOWERS


@pytest.mark.extra
def test_the_go_package(shared_gemcut, installed, compiled, talker, encoder, logits_of):
    seer, media = compiled(TOWERS / "gemma4_e2b"), ("--image", MEDIA / "wide.png", "--audio", MEDIA / "mono.wav")
    expected = {
        "Seer": str(seer),
        "Media": str(MEDIA),
        "Seen": shared_gemcut("run", seer, *media, "Hi", "--seed", 3, "--max-tokens", 30).stdout.removesuffix("\n"),
        "Talker": str(talker),
        "Encoder": str(encoder),
        "Reply": shared_gemcut("run", talker, "Héllo", "--seed", 3, "--max-tokens", 30).stdout.removesuffix("\n"),
        "Logits": logits_of(talker, [5, 6, 7]).tolist(),
        "Vectors": [*map(json.loads, shared_gemcut("embed", encoder, "café", "").stdout.splitlines())],
    }
    environment = installed.env | {"EXPECTED": json.dumps(expected)}
    subprocess.run(["go", "test", "-race", "-count=1"], cwd=Path(__file__).with_name("go"), env=environment, check=True)
