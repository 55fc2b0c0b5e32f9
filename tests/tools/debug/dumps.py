"""Reading dumps."""

import re

import numpy as np


def spelled_out(text):
    """Its module alone, with each op on one line, and with types and locations in place of their aliases."""
    text = re.sub(r"(?<=,)\n +|\n +(?=: |-> |attributes )", " ", text)
    aliases = dict(re.findall(r"^([!#]\w+) = (.*)", text, re.M))
    module = text[text.index("module ") : text.index("\n}")]
    return re.sub(r"loc\((#\w+)\)|(!\w+)\b(?!\.)", lambda use: aliases[use[1] or use[2]], module)


def stored_spirv(module):
    """The words of a dumped shader without OpName and its one OpString, which has the last id."""
    words, at = np.frombuffer(module, "<u4"), 5
    kept = [words[:at] - np.array([0, 0, 0, 1, 0], "<u4")]
    while at < len(words):
        size, opcode = divmod(int(words[at]), 1 << 16)
        kept += [] if opcode in (5, 7) else [words[at : at + size]]
        at += size
    return np.concatenate(kept)
