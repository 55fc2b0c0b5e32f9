#!/usr/bin/env python3
"""Times a trained model's vocabulary head as Q8_0, whole and from its high bits, on its own states for a text."""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import numpy.typing as npt
import safetensors

CONTEXT, POSITIONS = 64, 256
BIN = Path(__file__).resolve().parents[2] / "build" / "bin"


def read_head(folder: Path) -> npt.NDArray[np.float32]:
    tensors = dict(safetensors.deserialize((folder / "model.safetensors").read_bytes()))  # type: ignore[no-untyped-call]
    head = tensors.get("lm_head.weight") or tensors["model.embed_tokens.weight"]
    if head["dtype"] != "BF16":
        raise SystemExit(f"the head is {head['dtype']}; give a checkpoint in BF16")
    bits = np.frombuffer(head["data"], "<u2").astype("<u4") << 16
    return np.asarray(bits.view(np.float32).reshape(head["shape"]), np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a Hugging Face folder in BF16, whose logits have no cap")
    parser.add_argument("text", type=Path, help=f"a file of {CONTEXT + POSITIONS} tokens or more")
    arguments = parser.parse_args()
    head = read_head(arguments.folder)
    ids = subprocess.check_output([BIN / "gemcut", "tokenize", arguments.folder, "--file", arguments.text], text=True)
    with tempfile.TemporaryDirectory() as name:
        logits, head_file, states_file = (Path(name) / file for file in ("logits.npy", "head", "states"))
        first = ",".join(ids.split()[: CONTEXT + POSITIONS])
        subprocess.check_call([BIN / "gemcut", "logits", arguments.folder, "--ids", first, "-o", logits])
        # The states are what gave those logits.
        states = np.linalg.lstsq(head, np.load(logits)[CONTEXT:].T, rcond=None)[0].T
        head.tofile(head_file)
        states.astype(np.float32).tofile(states_file)
        subprocess.check_call([BIN / "gemcut-bench-head", head_file, states_file, str(head.shape[1])])


if __name__ == "__main__":
    main()
