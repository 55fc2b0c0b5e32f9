"""gemcut-bench-threads, on tiny models. replay_test.cc checks its simulator."""

import subprocess

import pytest
from tiny_models import FOLDER

SHORT = ("--depth", "20", "--prompt", "12", "--runs", "1")


def bench(gemcut, artifact, *arguments):
    command = [gemcut.program.with_name("gemcut-bench-threads"), artifact, *arguments]
    return subprocess.run(command, env=gemcut.env, capture_output=True, text=True, check=False)


def tables_of(result):
    """Gives the cells of each table, with its header first."""
    assert result.returncode == 0, result.stderr
    blocks = [block.splitlines() for block in result.stdout.split("\n\n") if block.startswith("|")]
    return [[line[2:-2].split(" | ") for line in (header, *rows)] for header, _, *rows in blocks]


@pytest.mark.parametrize("name", ["llama", "gemma4_moe"])
def test_one_core_loses_nothing_and_dispatches_add_up_to_their_step(gemcut, compiled, name):
    result = bench(gemcut, compiled(FOLDER / name), *SHORT, "--cores", "1,2+2", "--dispatches", "4")
    (header, one, mixed), *steps = tables_of(result)
    assert result.stdout.startswith("**A simulation")
    assert header == ["Simulated cores", "Decode", "8 sequences", "Prefill of 12"]
    assert all(cell.startswith("100.0%") for cell in one[1:])
    assert mixed[0] == "2 and 2 at 0.5 of their speed"
    assert len(steps) == 3
    for columns, *rows in steps:
        for column in map(columns.index, ("Of the work", "Of the time", "Of the lost time")):
            assert sum(float(row[column][:-1]) for row in rows) == pytest.approx(100, abs=0.05 * len(rows))


def test_an_encoder_has_one_step(gemcut, compiled):
    efficiency, _ = tables_of(bench(gemcut, compiled(FOLDER / "bert"), *SHORT))
    assert efficiency[0] == ["Simulated cores", "Embedding of 12"]


@pytest.mark.parametrize("cores", ["0", "8+", "4+-1", "many", "1000+1000"])
def test_cores_are_a_count_or_two(gemcut, compiled, cores):
    result = bench(gemcut, compiled(FOLDER / "llama"), "--cores", cores)
    assert result.returncode == 1 and "such as 8+8" in result.stderr and not result.stdout


def test_the_depth_must_fit_the_context(gemcut, compiled):
    result = bench(gemcut, compiled(FOLDER / "llama"), "--depth", "10000000")
    assert result.returncode == 1 and "lower --prompt or --depth" in result.stderr
