"""Artifacts with a fault in one kernel or weight, as a wrong emitter or packer would make them."""

import json

import numpy as np


def with_edit(gemcut, checkpoint, artifact, edit, *flags):
    """Compiles from a graph whose lines have gone through edit(entry, line), which must change some."""
    lines = gemcut("compile", checkpoint, "--compile-to", "prune-rows", *flags).stdout.splitlines()
    entry, edited = None, []
    for line in lines:
        if line.startswith("  func.func @"):
            entry = line.split("@")[1].split("(")[0]
        edited.append(edit(entry, line))
    assert edited != lines
    artifact.with_suffix(".mlir").write_text("\n".join(edited))
    draft = flags if "--draft" in flags else ()
    gemcut("compile", "--compile-from", artifact.with_suffix(".mlir"), checkpoint, "-o", artifact, *draft)
    return artifact


def in_value(name, old, new, only_in=None):
    """An edit of the op that computes a value."""
    return lambda entry, line: line.replace(old, new, 1) if f"%{name} = " in line and only_in in (None, entry) else line


def with_swapped_nibbles(gemcut, original, artifact, weight):
    """In one byte of the weight's codes."""
    model = json.loads(gemcut("inspect", original, "--json").stdout)
    (section,) = (section for section in model["sections"] if section["name"] == "weights")
    (tensor,) = (tensor for tensor in model["targets"][0]["tensors"] if tensor["name"] == weight)
    data = np.fromfile(original, np.uint8)
    codes = data[section["offset"] + tensor["offset"] + 64 :][:32]
    at = np.abs((codes >> 4).astype(int) - (codes & 15)).argmax()
    codes[at] = codes[at] >> 4 | codes[at] << 4
    data.tofile(artifact)
    return artifact


def fault_in(gemcut, *arguments):
    return json.loads(gemcut("verify", *arguments, "--json", status=1).stdout)["fault"]


def assert_right(gemcut, *arguments):
    report = json.loads(gemcut("verify", *arguments, "--json").stdout)
    assert report["fault"] is None and report["entries"]
    return report
