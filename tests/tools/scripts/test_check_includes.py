import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[3] / "tools/scripts/check_includes.py"


def check(root, file, include):
    (root / file).parent.mkdir(parents=True)
    (root / file).write_text(f"#pragma once\n#include {include}\n")
    return subprocess.run([sys.executable, SCRIPT, root], capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("file", "include"),
    [
        ("passes/a.cc", '"ir/ops.h"'),
        ("ir/a.cc", '"runtime/platform/status.h"'),
        ("backends/cpu/a.h", '"runtime/artifact/format.h"'),
        ("runtime/executor/a.cc", '"runtime/text/tokenizer/prompt.h"'),
        ("runtime/executor/a.cc", "<vector>"),
        ("tools/a.cc", '"passes/pipeline.h"'),
    ],
)
def test_an_include_of_a_lower_layer_passes(tmp_path, file, include):
    assert check(tmp_path, file, include).returncode == 0


@pytest.mark.parametrize(
    ("file", "include"),
    [
        ("runtime/executor/a.cc", "<llvm/ADT/StringRef.h>"),
        ("runtime/text/a.h", '"ir/encodings/encoding.h"'),
        ("runtime/platform/a.h", '"runtime/executor/engine.h"'),
        ("frontend/a.cc", '"runtime/executor/engine.h"'),
        ("models/a.cc", '"mlir/IR/Value.h"'),
        ("passes/a.cc", '"../backends/cpu/simd/target.h"'),
    ],
)
def test_an_include_against_the_layers_is_reported_with_its_line(tmp_path, file, include):
    result = check(tmp_path, file, include)
    assert result.returncode == 1
    assert result.stderr.startswith(f"{file}:2: ")


def test_a_cycle_through_three_folders_is_reported(tmp_path):
    assert check(tmp_path, "runtime/a/a.h", '"runtime/b/b.h"').returncode == 0
    assert check(tmp_path, "runtime/b/b.h", '"runtime/c/c.h"').returncode == 0
    result = check(tmp_path, "runtime/c/c.h", '"runtime/a/a.h"')
    assert result.returncode == 1
    assert "runtime/c/c.h:2: runtime/c/ and runtime/a/ are in a cycle" in result.stderr
