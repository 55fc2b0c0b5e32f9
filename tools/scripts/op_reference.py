"""Writes docs/ops.md from the dialect's definitions. Usage: op_reference.py [--check]"""

import json
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PAGE = ROOT / "docs" / "ops.md"
SECTIONS = {"weight_ops.td": "Weights", "primitive_ops.td": "Primitives", "fused_ops.td": "Made by passes"}
HEAD = """# Ops

`tools/scripts/op_reference.py` generates this page from `ir/dialect/*.td`.
[The IR](ir.md) has the types and the passes.
"""

Record = dict[str, Any]


def read_records() -> dict[str, Record]:
    tool = Path(shutil.which("llvm-tblgen-22") or "llvm-tblgen").resolve()
    command = [str(tool), "--dump-json", "ir/dialect/dialect.td", "-I.", f"-I{tool.parent.parent / 'include'}"]
    records: dict[str, Record] = json.loads(subprocess.check_output(command, cwd=ROOT))
    return records


def kind_of(record: Record) -> str:
    classes = record["!superclasses"]
    summary = record.get("summary") or "a list"
    if "Optional" in classes or "OptionalAttr" in classes:
        return f"optional: {summary}"
    return str(summary)


def describe(op: Record, records: dict[str, Record]) -> str:
    lines = [
        f"### {op['opName']}",
        "",
        f"`{op['summary']}`" if " = " in op["summary"] or "(" in op["summary"] else f"{op['summary']}.",
    ]
    if description := textwrap.dedent(op["description"]).strip():
        lines += ["", description]
    lines.append("")
    for title, key in [("Takes", "arguments"), ("Gives", "results")]:
        if parts := [f"`{name}` ({kind_of(records[value['def']])})" for value, name in op[key]["args"]]:
            lines.append(f"- {title} {', '.join(parts)}")
    lines.append(
        f"- Written ``gemcut.{op['opName']} {' '.join(op['assemblyFormat'].replace('`', '').split())}``".replace(
            "``", "`"
        )
    )
    return "\n".join(lines) + "\n"


def page() -> str:
    records = read_records()
    ops: Any = records["!instanceof"]["Gemcut_Op"]
    places = {name: records[name]["!locs"][-1].rsplit(":", 1) for name in ops}
    text = HEAD
    for file, title in SECTIONS.items():
        own = sorted((int(line), name) for name, (path, line) in places.items() if path.endswith(file))
        text += f"\n## {title}\n" + "".join("\n" + describe(records[name], records) for _, name in own)
    return text


def main() -> None:
    if sys.argv[1:] != ["--check"]:
        PAGE.write_text(page())
    elif PAGE.read_text() != page():
        sys.exit("docs/ops.md is not what ir/dialect/*.td gives; run `make format`")


if __name__ == "__main__":
    main()
