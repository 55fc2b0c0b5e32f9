"""tools/bench/compare.py, on mock programs."""

import json
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

COMPARE = Path(__file__).parents[3] / "tools/bench/compare.py"
PROGRAMS = ["gemcut/gemcut", "gemcut/gemcut-compile", "llama/llama-bench", "ik/llama-bench", "ik/llama-sweep-bench"]
PROGRAMS += ["old/gemcut", "old/gemcut-compile"]

# Prefill and decode. A peer's digits are its -fa and -rtr.
RATES = {
    "gemcut x1": [140, 19],
    "gemcut x8": [0, 100],
    "old x1": [112, 25],
    "old x8": [0, 50],
    "llama 1": [50, 10],
    "llama 0": [40, [30, 5, 6]],  # Lucky once.
    "ik 10": [100, 8],
    "ik 11": [60, 20],
    "ik 00": [95, 7],
    "ik 01": [55, 12],
    "gemcut x1 deep": [120, 13],
    "llama 0 deep": [20, 3],
    "ik 10 deep": [70, 5],
    "ik 11 deep": [45, 14],
    "ik 00 deep": [80, 2],
}


class Comparison:
    def __init__(self, home):
        self.home = home
        (home / "rates.json").write_text(json.dumps(RATES))
        (home / "m.gguf").touch()
        mock = shlex.join([sys.executable, "-S", str(Path(__file__).with_name("mock_program.py"))])
        for name in PROGRAMS:
            (home / name).parent.mkdir(exist_ok=True)
            (home / name).write_text(f'#!/bin/sh\nexec {mock} "$0" "$@"\n')
            (home / name).chmod(0o755)

    def __call__(self, *arguments, status=0):
        flags = [
            "--gemcut",
            PROGRAMS[0],
            "--llama-bench",
            PROGRAMS[2],
            "--ik-llama-bench",
            PROGRAMS[3],
            "--threads",
            "2",
        ]
        command = [sys.executable, "-B", COMPARE, *flags, *arguments]
        result = subprocess.run(command, cwd=self.home, capture_output=True, text=True, check=False)
        assert result.returncode == status, result.stderr
        return result.stderr if status else result.stdout

    def calls(self, **wanted):
        calls = [json.loads(line) for line in (self.home / "calls.jsonl").read_text().splitlines()]
        return [call for call in calls if wanted.items() <= call.items()]


@pytest.fixture
def compare(scratch):
    return Comparison(scratch)


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    """One whole run."""
    compare = Comparison(tmp_path_factory.mktemp("un banc"))
    compare.tables = compare("A & B=m.gguf@1024", "--bandwidth", "40", "--results", "all.json", "--chart", "all.svg")
    return compare


def row(tables, start):
    (line,) = [line for line in tables.splitlines() if line.startswith(f"| {start}")]
    return [cell.strip() for cell in line.split("|")[1:-1]]


def test_the_peer_gets_its_best_setting_for_each_figure_but_not_its_luckiest_round(measured):
    prefill, decode = row(measured.tables, "Prefill: 512"), row(measured.tables, "Decode: 32")
    assert prefill[2:] == ["140", "100", "`ik_llama.cpp -fa 1 -rtr 0`", "3, 3", "1.40"]
    assert decode[2:7] == ["19.0", "20.0", "`ik_llama.cpp -fa 1 -rtr 1`", "3, 3", "0.95"]
    assert row(measured.tables, "8 sequences")[6:] == ["5.00"]


def test_a_setting_runs_again_only_for_a_figure_that_it_came_close_to_winning(measured):
    def work(setting):
        calls = measured.calls(setting=setting, depth=0)
        return [(call["prompt"], call["generated"]) for call in calls if call["prompt"] != 21]

    assert work("llama 1") == work("ik 01") == [(512, 32)]
    assert work("ik 10") == work("ik 00") == [(512, 32), (512, 0), (512, 0)]
    assert work("ik 11") == work("llama 0") == [(512, 32), (0, 32), (0, 32)]


def test_only_settings_that_can_win_fill_a_depth(measured):
    assert [call["setting"] for call in measured.calls(depth=1024)] == [
        "gemcut x1",
        "ik 11",
        "ik 10",
        "ik 00",
        "llama 0",
    ]
    assert row(measured.tables, "Prefill at a depth")[2:5] == ["120", "80.0", "`ik_llama.cpp -fa 0 -rtr 0`"]
    assert row(measured.tables, "Decode at a depth")[6:] == ["0.93"]


def test_a_first_token_takes_our_prompts_length_and_no_warm_up_and_slow_settings_are_cut_short(measured):
    assert row(measured.tables, "First token: 21 tokens")[4] == "`llama.cpp -fa 1 --repack 0`"
    assert ["--no-warmup" in call["arguments"] for call in measured.calls(prompt=21)] == [True] * 3
    (model,) = json.loads((measured.home / "all.json").read_text())
    samples = model["figures"]["first token"]["samples"]
    assert set(samples) == {"gemcut", "llama.cpp -fa 1 --repack 0"}


def test_output_is_timed_when_it_comes_and_not_at_the_exit(monkeypatch):
    monkeypatch.syspath_prepend(COMPARE.parent)
    from process import run

    result = run(["sh", "-c", "echo loading; sleep 0.1; echo done; sleep 1; echo freed"], awaited=b"done")
    assert result.stdout == "loading\ndone\nfreed\n" and 0.1 <= result.seconds < 1.1


def test_the_bandwidth_and_the_memory_beyond_the_cache_are_reported(measured):
    cells = row(measured.tables, "A & B")
    assert cells[1:3] == ["2.00 GB", "95.0% of 40 GB/s"]
    assert 10 <= int(cells[3].removesuffix(" MB")) < 30  # 30 MB and Python's own, less 20 MB of cache.


def test_the_chart_has_a_bar_for_each_row_of_the_table(measured):
    panels = ElementTree.parse(measured.home / "all.svg").findall("{*}g")
    assert len(panels) == 6
    assert [text.text for text in panels[0].findall("{*}text")][1:] == ["A & B", "1.40×", "140 vs 100"]
    peer = float(panels[0].find("{*}path").get("d").split()[0][1:]) - float(panels[0].find("{*}rect").get("x"))
    assert float(panels[0].find("{*}rect").get("width")) / peer == pytest.approx(1.4, abs=0.01)


def test_saved_runs_merge_and_are_written_between_a_pages_marks(measured, compare):
    compare("A & B=m.gguf", "--cpu", "avx2", "--only", "prefill", "--rounds", "1", "--results", "avx2.json")
    calls = len(compare.calls())
    begin, end = "Before\n<!-- compare.py writes from here -->\n", "<!-- to here -->\nAfter\n"
    (compare.home / "page.md").write_text(f"{begin}old\n{end}")
    merged = ["--merge", measured.home / "all.json", "--merge", "avx2.json"]
    tables = compare(*merged, "--table", "page.md", "--summary", "summary.md")
    assert len(compare.calls()) == calls
    assert set(measured.tables.splitlines()) < set(tables.splitlines())
    assert row(tables, "Prefill: 512 tokens | A & B (avx2)")[6] == "1.40"
    assert (compare.home / "page.md").read_text() == f"{begin}\n{tables}\n{end}"
    assert row((compare.home / "summary.md").read_text(), "A & B")[1:3] == ["1.40×", "0.95×"]


def test_mistakes_are_reported_before_anything_is_measured(compare):
    assert "names no file" in compare("absent.gguf", status=2)
    assert "a multiple" in compare("m.gguf@1000", status=2)
    assert "no place for tables" in compare("m.gguf", "--table", "rates.json", status=1)
    assert "holds no results" in compare("m.gguf", "--results", "rates.json", status=1)
    (compare.home / PROGRAMS[4]).unlink()
    assert "llama-sweep-bench is not a program" in compare("m.gguf@1024", status=2)
    assert not (compare.home / "calls.jsonl").exists()


def test_a_peer_that_fails_stops_the_run_with_its_own_words(compare):
    (compare.home / PROGRAMS[2]).write_text("#!/bin/sh\necho unknown architecture >&2\nexit 1\n")
    assert "failed with status 1: unknown architecture" in compare("m.gguf", status=1)


def test_a_baseline_gets_its_own_ratios_and_is_no_peer(compare):
    tables = compare("m.gguf", "--baseline", "old/gemcut", "--only", "prefill,decode", "--rounds", "1")
    assert "| m | 1.25 | 0.76 | 2.00 |" in tables
    assert "| Prefill: 512 tokens | m | 140 | 100 | `ik_llama.cpp -fa 1 -rtr 0` | 1, 1 | 1.40 |" in tables
