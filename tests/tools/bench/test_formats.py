"""gemcut-bench-formats, on small matrices."""

import re
import subprocess

import pytest


def bench(gemcut, scratch, *arguments):
    ceilings = ["--bandwidth", "400", "--int8-peak", "2000", "--f32-peak", "500"]
    sizes = ["--shape", "1024x512", "--expert-shape", "64x256", "--megabytes", "1", "--seconds", "0"]
    command = [gemcut.program.with_name("gemcut-bench-formats"), *ceilings, *sizes, *arguments]
    return subprocess.run(
        command, env=gemcut.env | {"TMPDIR": str(scratch)}, capture_output=True, text=True, check=False
    )


def test_a_share_is_the_longer_of_reading_and_multiplying_over_the_time(gemcut, scratch):
    result = bench(gemcut, scratch, "q4_0", "i2", "bf16", "experts:q8_0", "--rows", "1,40", "--times")
    header, _, *rows = result.stdout.splitlines()
    assert header == "| Format | 1 row | 40 rows |"
    dense, experts = 1024 * 512, 8 * 64 * 256
    nanoseconds = {
        "q4_0": [dense * 18 / 32 / 400, 40 * dense / 2000],
        "i2": [dense / 4 / 400, 40 * dense / 2000],
        "bf16": [dense * 2 / 400, 40 * dense / 500],
        "experts:q8_0": [experts * 34 / 32 / 400, 16 * experts * 34 / 32 / 400],
    }
    for row, (name, ceilings) in zip(rows, nanoseconds.items(), strict=True):
        assert row.startswith(f"| `{name}` |")
        for (share, time), ceiling in zip(re.findall(r"(\d+)% \(([\d.]+) µs\)", row), ceilings, strict=True):
            assert int(share) == pytest.approx(ceiling / 10 / float(time), abs=1, rel=0.05)
    assert not list(scratch.iterdir())


def test_a_format_must_exist_and_fit_the_shape(gemcut, scratch):
    unknown = bench(gemcut, scratch, "q9")
    assert unknown.returncode == 1 and "q4_k" in unknown.stderr and not unknown.stdout
    assert (
        "blocks of 256"
        in subprocess.run(
            [*unknown.args[:7], "--shape", "64x1152", "q4_k"], capture_output=True, text=True, check=False
        ).stderr
    )
