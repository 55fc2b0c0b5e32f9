"""Checks that each folder includes only the layers below it, with no cycle. Usage: check_includes.py [ROOT]"""

import re
import sys
from collections.abc import Iterator
from os.path import dirname
from pathlib import Path

COMMON = ("runtime/platform/", "runtime/artifact/")
LLVM = ("llvm/", "llvm-c/", "mlir/", "mlir-c/", "lld/")

# What the files of each folder may include, besides their own. The first match counts; tools and tests are free.
ALLOWED: dict[str, tuple[str, ...]] = {
    "runtime/platform/": (),
    "runtime/artifact/": COMMON,
    "runtime/": (),
    "ir/": (*COMMON, *LLVM),
    "frontend/": (*COMMON, *LLVM, "ir/"),
    "models/": (*COMMON, "frontend/"),
    "passes/": (*COMMON, *LLVM, "ir/"),
    "backends/": (*COMMON, *LLVM, "ir/"),
}
SOURCES = (*ALLOWED, "tools/")
# Any other header belongs to the system or to a library that all may use. A relative path could lead anywhere.
RESTRICTED = (*SOURCES, *LLVM, "tests/", "../")

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)')


def includes(root: Path) -> Iterator[tuple[str, int, str]]:
    """Gives the file, the line and the header of every include in the source."""
    for path in sorted({path for layer in SOURCES for path in (root / layer).rglob("*")}):
        if path.suffix in (".h", ".cc"):
            for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
                if match := INCLUDE.match(line):
                    yield path.relative_to(root).as_posix(), number, match[1]


def violations(root: Path) -> Iterator[str]:
    for name, number, included in includes(root):
        layer = next((layer for layer in ALLOWED if name.startswith(layer)), None)
        if layer and included.startswith(RESTRICTED) and not included.startswith((layer, *ALLOWED[layer])):
            yield f"{name}:{number}: {layer} may not include {included}"


def cycles(root: Path) -> Iterator[str]:
    """Names each include that leads from a folder to one that, directly or not, includes it back."""
    edges: dict[tuple[str, str], str] = {}
    for name, number, included in includes(root):
        pair = (dirname(name), dirname(included))
        if included.startswith(SOURCES) and pair[0] != pair[1]:
            edges.setdefault(pair, f"{name}:{number}")
    for (folder, other), place in edges.items():
        reached = {other}
        while more := {to for start, to in edges if start in reached} - reached:
            reached |= more
        if folder in reached:
            yield f"{place}: {folder}/ and {other}/ are in a cycle of includes"


def main() -> int:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[2]
    found = [*violations(root), *cycles(root)]
    for violation in found:
        print(violation, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
