"""Rerankers from the command line, the server and Python, against sentence-transformers' recorded scores."""

import json
from pathlib import Path

import numpy as np
import pytest
from served import refusal, serving

import gemcut as package

FOLDER = Path(__file__).resolve().parents[2] / "fixtures" / "rerankers"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
QUERIES, DOCUMENTS = EXPECTED["queries"], EXPECTED["documents"]


@pytest.fixture(scope="module")
def tiny(compiled):
    return compiled(FOLDER / "tiny")


def check_scores(gemcut, model, expected, *flags):
    """Within 0.002 of their deviation."""
    for query, scores in zip(QUERIES, expected, strict=True):
        lines = gemcut("rerank", model, query, *DOCUMENTS, "--truncate", *flags).stdout.splitlines()
        ranked = [json.loads(line) for line in lines]
        assert [item["document"] for item in ranked] == [DOCUMENTS[index] for index in np.argsort(scores)[::-1]]
        found = [item["score"] for item in sorted(ranked, key=lambda item: item["index"])]
        np.testing.assert_allclose(found, scores, atol=0.002 * np.std(expected), rtol=0)


def test_a_tiny_one_has_sentence_transformers_scores(gemcut, compiled):
    check_scores(gemcut, compiled(FOLDER / "tiny", "--profile", "precise"), EXPECTED["tiny"])


def test_a_trained_one_has_them(trained):
    check_scores(*trained("cross-encoder/ms-marco-MiniLM-L6-v2"), EXPECTED["trained"])


def test_every_way_gives_the_same_scores(gemcut, tiny):
    lines = gemcut("rerank", tiny, QUERIES[0], "--truncate", stdin="\r\n".join(DOCUMENTS).encode()).stdout.splitlines()
    ranked = [(item["index"], item["score"]) for item in map(json.loads, lines)]
    asked = {"query": QUERIES[0], "documents": [{"text": DOCUMENTS[0]}, *DOCUMENTS[1:]], "truncate": True}
    with serving(gemcut, tiny) as server:
        results = server.post("/v1/rerank", asked)["results"]
        assert [(item["index"], item["relevance_score"]) for item in results] == ranked
        assert [item["document"]["text"] for item in results] == [DOCUMENTS[index] for index, _ in ranked]
        best = server.post("/v2/rerank", asked | {"top_n": 1, "return_documents": False})["results"]
        assert best == [{"index": ranked[0][0], "relevance_score": ranked[0][1]}]
        assert refusal(server, "/v1/rerank", asked | {"truncate": False})["param"] == "documents[4]"
        assert "/v1/rerank" in refusal(server, "/v1/embeddings", {"input": "a"})["message"]
    with package.load(tiny, device="cpu") as model:
        scores = model.rerank(QUERIES[0], DOCUMENTS * 400, truncate=True)
    np.testing.assert_array_equal(scores, np.float32([score for _, score in sorted(ranked)] * 400))


def test_what_is_too_long_or_of_another_kind_is_refused(gemcut, tiny, talker, server):
    assert "text 5 and the query" in gemcut.error("rerank", tiny, QUERIES[0], *DOCUMENTS)
    assert "gemcut rerank" in gemcut.error("embed", tiny, "a")
    assert "cannot be calibrated" in gemcut.error("rerank", FOLDER / "tiny", "a", "b", "--quantize", 6)
    assert "no reranker" in gemcut.error("rerank", talker, "a", "b")
    assert "no reranker" in refusal(server, "/v1/rerank", {"query": "a", "documents": ["b"]})["message"]


def test_the_debugging_tools_take_one(gemcut, tiny):
    assert "a score from 0 to 1" in gemcut("inspect", tiny).stdout
    gemcut("verify", FOLDER / "tiny")
    assert "embed: 48 tokens" in gemcut("profile", FOLDER / "tiny").stdout
