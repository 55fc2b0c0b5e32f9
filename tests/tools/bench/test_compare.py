import json
import runpy
from pathlib import Path

compare = runpy.run_path(str(Path(__file__).parents[3] / "tools/bench/compare.py"))
Rates = compare["Rates"]


def test_a_report_gives_each_test_its_own_rate():
    report = [{"n_prompt": 0, "n_gen": 128, "avg_ts": 9.5}, {"n_prompt": 512, "n_gen": 0, "avg_ts": 40.0}]
    assert compare["parse_rates"](json.dumps(report)) == Rates(prefill=40.0, decode=9.5)


def test_the_peer_gets_its_best_setting_for_each_figure_but_not_its_luckiest_round():
    good_at_prefill = [Rates(30, 5), Rates(31, 99), Rates(29, 4)]
    good_at_decode = [Rates(99, 8), Rates(20, 7), Rates(21, 9)]
    assert compare["best_median"]([good_at_prefill, good_at_decode]) == Rates(prefill=30, decode=8)
