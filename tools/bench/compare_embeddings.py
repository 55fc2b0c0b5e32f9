#!/usr/bin/env python3
"""Times `gemcut embed` beside ONNX Runtime on the same texts, for a BERT with mean pooling.

gemcut is timed as a whole process. ONNX Runtime is loaded already, gets token ids, and runs at its best batch size.
"""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from process import run

BATCH_SIZES = (1, 8)
LEAST_COSINE = 0.9999


def embed_with_onnx(session: onnxruntime.InferenceSession, texts: list[list[int]], batch: int) -> NDArray[np.float32]:
    """Batches texts of like length, which wastes the least on padding."""
    order = sorted(range(len(texts)), key=lambda number: len(texts[number]))
    vectors = {}
    for first in range(0, len(order), batch):
        numbers = order[first : first + batch]
        ids = np.zeros((len(numbers), len(texts[numbers[-1]])), np.int64)
        mask = np.zeros_like(ids)
        for row, number in enumerate(numbers):
            ids[row, : len(texts[number])], mask[row, : len(texts[number])] = texts[number], 1
        states = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)})[0]
        for row, number in enumerate(numbers):
            vectors[number] = states[row, : len(texts[number])].mean(0)
    return np.stack([vectors[number] for number in range(len(texts))])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, what in [("artifact", "the model, compiled"), ("onnx", "its ONNX export"), ("texts", "one on each line")]:
        parser.add_argument(name, type=lambda path: Path(path).absolute(), help=what)
    parser.add_argument("--gemcut", type=lambda path: Path(path).absolute(), default="build/bin/gemcut")
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    lines = options.texts.read_text(encoding="utf-8").splitlines()

    def ids_of(*arguments: str) -> list[int]:
        return [int(word) for word in run([options.gemcut, "tokenize", options.artifact, *arguments]).stdout.split()]

    closing = ids_of("--special", "--no-bos", "[SEP]")  # `embed` adds it, and `tokenize` does not.
    texts = [ids_of("--", line) + closing for line in lines]
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = options.threads
    session = onnxruntime.InferenceSession(options.onnx, settings)

    ours: list[float] = []
    theirs: dict[int, list[float]] = {batch: [] for batch in BATCH_SIZES}
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "vectors.npy"
        flags = ["--file", options.texts, "-o", output, "--threads", options.threads]
        for _ in range(options.rounds):
            ours.append(run([options.gemcut, "embed", options.artifact, *flags]).seconds)
            for batch, seconds in theirs.items():
                start = time.perf_counter()
                expected = embed_with_onnx(session, texts, batch)
                seconds.append(time.perf_counter() - start)
        vectors = np.load(output)
    cosines = (vectors * expected).sum(1) / np.linalg.norm(vectors, axis=1) / np.linalg.norm(expected, axis=1)
    if cosines.min() < LEAST_COSINE:
        raise SystemExit(f"compare_embeddings.py: a cosine is only {cosines.min():.4f}; give two forms of one model")

    batch, best = min(((batch, median(seconds)) for batch, seconds in theirs.items()), key=lambda pair: pair[1])
    print(f"{len(texts)} texts, {sum(map(len, texts))} tokens, lowest cosine {cosines.min():.7f}")
    print(f"gemcut {median(ours):.2f} s; ONNX Runtime {best:.2f} s, {batch} at a time; ratio {best / median(ours):.2f}")


if __name__ == "__main__":
    main()
