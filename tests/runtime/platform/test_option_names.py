"""The library's user has no flags, so the runtime's messages name an option through runtime/platform/options.h."""

import re
from pathlib import Path

RUNTIME = Path(__file__).resolve().parents[3] / "runtime"
TABLE = RUNTIME / "platform/options.cc"

COMMENT_OR_LITERAL = re.compile(r"""//.*|/\*[\s\S]*?\*/|(?<!\w)'(?:\\.|[^'\\])'|"((?:\\.|[^"\\\n])*)\"""")
WHOLE_COMMAND = re.compile(r"`gemcut [^`]*`")


def flags_in(source):
    strings = [WHOLE_COMMAND.sub("", text) for text in COMMENT_OR_LITERAL.findall(source)]
    return [flag for text in strings for flag in re.findall(r"(?<![\w-])--[a-z][\w-]*", text)]


def test_only_a_flag_in_a_string_and_outside_a_command_counts():
    source = """// "--a"\n--b; Is('"', "raise --c", "run `gemcut inspect --d`"); /* "--e" */"""
    assert flags_in(source) == ["--c"]


def test_only_the_table_spells_a_flag():
    sources = [path for path in RUNTIME.rglob("*") if path.suffix in (".cc", ".h")]
    assert {path for path in sources if flags_in(path.read_text())} == {TABLE}
