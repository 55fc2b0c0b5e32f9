"""The table and the plot of tools/bench/compare_quantization.py, from figures that were worked out on paper."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

COMPARE = Path(__file__).parents[3] / "tools/bench/compare_quantization.py"


def points(**by_type):
    return {
        kind: {"size": megabytes * 10**6, "divergences": dict(zip(("prose", "code", "Thai"), values, strict=True))}
        for kind, (megabytes, *values) in by_type.items()
    }


def test_each_size_meets_the_best_type_that_fits_it(tmp_path):
    peer = points(IQ3_M=(60, 0.4, 0.4, 0.4), Q3_K_M=(70, 0.1, 0.3, 0.3), IQ4_XS=(80, 0.2, 0.2, 0.2))
    peer |= points(Q4_K_M=(100, 0.04, 0.05, 0.01), Q5_K_M=(120, 0.001, 0.001, 0.001))
    ours = points(IQ3_M=(60, 0.08, 0.04, 0.2), IQ4_XS=(80, 0.02, 0.02, 0.1), Q4_K_M=(100, 0.01, 0.01, 0.02))
    (tmp_path / "results.json").write_text(json.dumps({"A & B": {"peer": peer, "ours": ours}}))
    flags = ["--results", "results.json", "--table", "page.md", "--chart", "plot.svg"]
    subprocess.run([sys.executable, "-B", COMPARE, *flags], cwd=tmp_path, check=True)

    page = (tmp_path / "page.md").read_text()
    assert "| prose | **0.20** (0.080 vs 0.40) | **0.20** (0.020 vs 0.10) | **0.25** (0.010 vs 0.040) | 30% |" in page
    assert "(0.010 vs 0.050) | over 40% |" in page
    assert "**2.00** (0.020 vs 0.010) | none |" in page
    plot = ElementTree.parse(tmp_path / "plot.svg")
    assert len(plot.findall(".//{*}circle")) == 3 * (len(peer) + len(ours))
    assert "A & B, Thai" in [text.text for text in plot.findall(".//{*}text")]
