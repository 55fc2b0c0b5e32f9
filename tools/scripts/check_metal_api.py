"""Checks runtime/devices/metal/api.h against Apple's metal-cpp headers. Usage: check_metal_api.py METAL_CPP_FOLDER"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

API = Path(__file__).parents[2] / "runtime/devices/metal/api.h"

# These are sent by templates and helpers, under other names.
OBJECT_METHODS = {"alloc": ["Id"], "init": ["Id"], "retain": ["Id"], "release": ["void"]}


def kind_of(declaration: str) -> str:
    """How api.h spells the type of this result or parameter, as far as the calling convention can tell."""
    if re.search(r"\*\s*\*|Reflection\s*\*", declaration):
        return "Id*"
    if scalar := re.search(r"\b(void|char)\s*\*", declaration):
        return f"{scalar[1]}*"
    if "*" in declaration or "(^" in declaration:
        return "Id"
    if "CFTimeInterval" in declaration:
        return "double"
    for word in ("void", "bool", "Size"):
        if re.search(rf"\b{word}\b", declaration):
            return word
    return "uint64_t"  # NSUInteger, and the enumerations of that size.


def signatures(headers: str, owner: str, selector: str) -> list[list[str]]:
    """Of each inline method of that class that sends the selector, with the result first."""
    names = re.findall(rf'_PRIVATE_DEF_SEL\((\w+),\s*"{selector}"\)', headers)
    if names and owner == "NS::Object" and selector in OBJECT_METHODS:
        return [OBJECT_METHODS[selector]]
    found = []
    for result, parameters, body in re.findall(
        rf"_INLINE ([^\n]*?) ?{owner}::\w+\(([^\n]*)\)(?: const)?\n\{{(.*?)\n\}}", headers, re.S
    ):
        if any(f"_PRIVATE_SEL({name})" in body for name in names):
            parameters = re.sub(r"(\(\^\w*\))\(.*?\)", r"\1", parameters)
            found.append([kind_of(part) for part in [result, *filter(None, parameters.split(","))]])
    return found


def mismatches(api: str, headers: str) -> Iterator[str]:
    for name, value in re.findall(r"constexpr uint64_t k(\w+) = (\d+);", api):
        theirs = re.search(rf"\b{name} = (\d+)(?: << (\d+))?,", headers)
        if not theirs or int(theirs[1]) << int(theirs[2] or 0) != int(value):
            yield f"{name} is not {value}"
    for owner, body in re.findall(r"^namespace \w+ \{  // (\S+)\n(.*?)^\}", api, re.M | re.S):
        for result, parameters, selector in re.findall(r'Method<(.+?)\((.*?)\)> \w+\{\s*"(.+?)"\}', body):
            ours = [part.replace("const ", "").strip() for part in [result, *filter(None, parameters.split(","))]]
            if ours not in (found := signatures(headers, owner, selector)):
                yield f"{owner} {selector} is {ours} here, and {found} there"


def main() -> int:
    if len(sys.argv) != 2:
        print(__doc__, file=sys.stderr)
        return 2
    api = API.read_text()
    headers = "\n".join(
        file.read_text() for part in ("Foundation", "Metal") for file in Path(sys.argv[1], part).glob("*.hpp")
    )
    found = list(mismatches(api, headers))
    print(
        *found, f"{api.count('Method<')} methods and {api.count('constexpr')} constants, {len(found)} wrong", sep="\n"
    )
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
