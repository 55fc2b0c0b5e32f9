#!/usr/bin/env python3
"""Tries scoring a Q8_0 vocabulary head from its high bits, and prints how much of it a proven bound leaves to finish.

The low bits of a block change a logit by at most the product of their norm and that of the block's inputs. A row must
be finished unless that keeps it below the k-th logit. It needs torch and transformers: run `make setup-slow`.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import numpy.typing as npt
import torch
import transformers

Floats = npt.NDArray[np.float32]

BLOCK = 32
PANEL_ROWS = 16
SCALE_BITS = 16 / BLOCK
LEADERS = (1, 40)
CONTEXT, POSITIONS = 64, 256


def states_and_head(name: str, text: str) -> tuple[Floats, Floats]:
    ids = transformers.AutoTokenizer.from_pretrained(name)(text, return_tensors="pt").input_ids
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).requires_grad_(False)
    states = model.model(ids[:, : CONTEXT + POSITIONS]).last_hidden_state[0, CONTEXT:]
    return states.numpy(), model.lm_head.weight.numpy()


def table_rows(states: Floats, head: Floats) -> Iterator[str]:
    blocks = head.reshape(len(head), -1, BLOCK)
    scales = np.abs(blocks).max(axis=-1, keepdims=True) / 127
    codes = np.round(blocks / scales)
    logits = states @ (codes * scales).reshape(head.shape).T
    input_norms = np.linalg.norm(states.reshape(len(states), -1, BLOCK), axis=-1)
    for bits in (4, 5, 6):
        step = 2 ** (8 - bits)
        high = np.floor(codes / step) * step + (step - 1) / 2
        rough = states @ (high * scales).reshape(head.shape).T
        bound = input_norms @ np.linalg.norm((codes - high) * scales, axis=-1).T
        cells = [str(bits), f"{bound.mean():.1f}"]
        for k in LEADERS:
            is_open = rough + bound >= np.partition(logits, -k)[:, -k, None]
            panels = is_open.reshape(len(states), -1, PANEL_ROWS).any(axis=-1).mean()
            cells += [f"{panels:.1%}", f"{(bits + SCALE_BITS + (8 - bits) * panels) / (8 + SCALE_BITS):.0%}"]
        yield f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a Hugging Face folder or owner/repo")
    parser.add_argument("text", type=Path, help=f"a file of {CONTEXT + POSITIONS} tokens or more")
    arguments = parser.parse_args()
    columns = ["High bits", "Bound"] + [f"Top {k}: {what}" for k in LEADERS for what in ("panels left", "bytes read")]
    rows = list(table_rows(*states_and_head(arguments.model, arguments.text.read_text()[:4000])))
    print(f"| {' | '.join(columns)} |", f"|{' --- |' * len(columns)}", *rows, sep="\n")


if __name__ == "__main__":
    main()
