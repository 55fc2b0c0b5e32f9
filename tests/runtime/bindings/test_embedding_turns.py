"""Callers that embed at once take turns."""

from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np

import gemcut as package


def test_a_query_does_not_wait_for_anothers_whole_batch(encoder):
    with package.load(encoder) as model, ThreadPoolExecutor(1) as other:
        expected, queries, answered = model.embed("a"), [], []

        def during_the_batch(*_):
            if not queries:
                queries.append(other.submit(model.embed, "a"))
            answered.append(bool(wait(queries, timeout=0.01).done))

        model.embed(["b" * 250] * 300, progress=during_the_batch)
        assert any(answered) and np.array_equal(queries[0].result(), expected)
