"""Runs the Go package's tests, under the race detector, with what the command line gives for their requests."""

import json
import subprocess
from pathlib import Path

import pytest


@pytest.mark.extra
def test_the_go_package(shared_gemcut, installed, talker, encoder, logits_of):
    expected = {
        "Talker": str(talker),
        "Encoder": str(encoder),
        "Reply": shared_gemcut("run", talker, "Héllo", "--seed", 3, "--max-tokens", 30).stdout.removesuffix("\n"),
        "Logits": logits_of(talker, [5, 6, 7]).tolist(),
        "Vectors": [*map(json.loads, shared_gemcut("embed", encoder, "café", "").stdout.splitlines())],
    }
    environment = installed.env | {"EXPECTED": json.dumps(expected)}
    subprocess.run(["go", "test", "-race", "-count=1"], cwd=Path(__file__).with_name("go"), env=environment, check=True)
