"""lm-eval through the server, beside its own transformers back end."""

import json

import numpy as np
import pytest
from served import serving

pytestmark = pytest.mark.slow

QUESTIONS = [
    ("The capital of Norway is", ["Oslo", "Lima", "a kind of cheese"]),
    ("Water freezes at zero degrees", ["Celsius", "per hour", "north"]),
    ("A spider has", ["eight legs", "two wings", "gills"]),
    ("La capitale de l'Italie est", ["Rome", "Köln", "東京"]),
    ("Seven times eight is", ["56", "54", "78"]),
    ("The largest planet is", ["Jupiter", "Mars", "the Moon"]),
    ("In Python, a list's length is given by", ["len(x)", "x.size()", "length x"]),
    ("Bees make", ["honey.", "milk.", "silk."]),
]


def test_its_scores_are_those_of_its_transformers_back_end(gemcut, smollm2, scratch):
    import lm_eval

    file = scratch / "task.jsonl"
    file.write_text("".join(json.dumps({"q": q, "choices": c, "text": f"{q} {c[0]}"}) + "\n" for q, c in QUESTIONS))
    common = {"dataset_path": "json", "dataset_kwargs": {"data_files": {"test": str(file)}}, "test_split": "test"}
    choosing = {"task": "choose", "output_type": "multiple_choice", "doc_to_text": "q", "doc_to_choice": "choices"}
    reading = {"task": "read", "output_type": "loglikelihood_rolling", "doc_to_text": "", "doc_to_target": "text"}

    def evaluate(model, **arguments):
        tasks = [common | choosing | {"doc_to_target": 0}, common | reading]
        found = lm_eval.simple_evaluate(model=model, model_args=arguments, tasks=tasks, device="cpu", bootstrap_iters=0)
        scores = [
            found["results"][task][f"{name},none"]
            for task, name in [("choose", "acc"), ("choose", "acc_norm"), ("read", "bits_per_byte")]
        ]
        return scores, [[choice[0] for choice in sample["filtered_resps"]] for sample in found["samples"]["choose"]]

    expected, expected_likelihoods = evaluate("hf", pretrained=smollm2, dtype="float32")
    with serving(gemcut, smollm2) as server:
        scores, likelihoods = evaluate("local-completions", base_url=f"{server.url}/completions", tokenizer=smollm2)
    np.testing.assert_allclose(scores, expected, atol=0.001, rtol=0)
    np.testing.assert_allclose(likelihoods, expected_likelihoods, atol=0.05, rtol=0)
