"""The runtime's GoogleTest programs, built for Windows."""

import re

import pytest
from windows_machine import BUILD, ROOT

pytestmark = pytest.mark.long

FOLDERS = sorted({file.parent.relative_to(ROOT / "tests") for file in (ROOT / "tests/runtime").rglob("*_test.cc")})
# Windows lets nobody write over an artifact in use, which Windows.AFileInUseCanBeNeitherWrittenNorReplaced shows.
IMPOSSIBLE = "AlteredArtifact.WritingOverOneInUse*"


@pytest.mark.parametrize("name", ["_".join(folder.parts) for folder in FOLDERS])
def test_passes(windows, name):
    program = BUILD / "tests" / f"{name}_test.exe"
    output, _ = windows.run(windows.command("--gtest_brief=1", f"--gtest_filter=-{IMPOSSIBLE}", program=program))
    assert re.search(r"PASSED +\] [1-9]", output), output
