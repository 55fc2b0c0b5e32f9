"""Checks that each folder includes only the layers below it. Usage: check_includes.py [ROOT]"""

import re
import sys
from collections.abc import Iterator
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
# Any other header belongs to the system or to a library that all may use. A relative path could lead anywhere.
RESTRICTED = (*ALLOWED, *LLVM, "tools/", "tests/", "../")

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)')


def violations(root: Path) -> Iterator[str]:
    for path in sorted({path for layer in ALLOWED for path in (root / layer).rglob("*")}):
        if path.suffix not in (".h", ".cc"):
            continue
        name = path.relative_to(root).as_posix()
        layer = next(layer for layer in ALLOWED if name.startswith(layer))
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
            match = INCLUDE.match(line)
            if match and match[1].startswith(RESTRICTED) and not match[1].startswith((layer, *ALLOWED[layer])):
                yield f"{name}:{number}: {layer} may not include {match[1]}"


def main() -> int:
    found = list(violations(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent))
    for violation in found:
        print(violation, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
