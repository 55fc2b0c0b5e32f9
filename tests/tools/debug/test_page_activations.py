"""The page's Activations view, in headless Chromium, against tensors of transformers and planted cases."""

import json

import numpy as np
import pytest
from pages import follow
from talker import TOKENS, write_talker
from tiny_models import FOLDER, TinyModel

pytestmark = pytest.mark.extra


def rows_of(page, table):
    return page.eval_on_selector_all(
        f"{table} tr:has(td)", "rows => rows.map((row) => [...row.cells].map((cell) => cell.textContent))"
    )


def test_attention_and_predictions_are_those_of_transformers(open_page, fixtures):
    saved, model = fixtures / "saved_tensors" / "llama", TinyModel("llama")
    page = open_page(model.folder, "--ids", (saved / "ids.txt").read_text(), "--kv", "f32")
    follow(page, "Activations", "#heat")
    with page.expect_download() as download:
        page.get_by_role("button", name="Export as JSON").click()
    exported = json.loads(download.value.path().read_text())
    expected = np.load(saved / "layers.1.self_attn.softmax.npy").swapaxes(0, 1)
    heads = exported["layers"][1]["heads"]
    np.testing.assert_allclose([head["weights"] for head in heads], expected, atol=1e-4)
    strongest = heads[2]["edges"][0]
    assert expected[2, strongest["query"], strongest["key"]] == expected[2, 1:].max()
    assert page.locator("#heads canvas").count() == len(expected) and page.locator("#edges line").count() > 0

    follow(page, "Predictions", "#predictions")
    rows = rows_of(page, "#predictions")
    logits = np.load(saved / "lm_head.npy")[-1]
    assert [cell.split()[0] for cell in rows[-1][1:]] == [f"#{token}" for token in np.argsort(-logits)[:5]]
    assert rows[0][1:] != rows[-1][1:]


def test_a_layer_predicts_what_a_model_that_ends_there_does(open_page, compiled, logits_of, scratch):
    model = TinyModel("gemma2")
    page = open_page(model.folder, "--ids", "2,5,9")
    model.config["num_hidden_layers"] = 1
    model.weights = {name: v for name, v in model.weights.items() if ".layers." not in name or ".layers.0." in name}
    logits = logits_of(compiled(model.save(scratch / "one")), [2, 5, 9])[-1]
    follow(page, "Activations", "#heat")
    follow(page, "Predictions", "#predictions")
    token, share = rows_of(page, "#predictions")[0][1].split()
    assert token == f"#{logits.argmax()}"
    assert float(share[:-1]) == pytest.approx(100 / np.exp(logits - logits.max()).sum(), abs=0.6)


def test_a_planted_neighbour_and_a_planted_overflow(open_page, scratch):
    model = TinyModel("llama")
    table = model.weights["model.embed_tokens.weight"]
    table[TOKENS.index("<")] = 3 * table[TOKENS.index("a")]
    model.weights["model.layers.1.self_attn.o_proj.weight"] *= 1e7
    page = open_page(write_talker(scratch / "talker", source=model.save(scratch / "model")), "--prompt", "a b")
    follow(page, "Activations", "#heat")
    follow(page, "Nearest tokens", "#nearest")
    assert {row[0]: row[1] for row in rows_of(page, "#nearest")}["a"] == "< 1.00"
    follow(page, "Ranges", "#ranges")
    assert "%layer1.o reaches" in page.text_content("#overflow") and page.locator("circle.wrong").count() == 1


@pytest.mark.parametrize("name", ["gemma3n", "bert", "gemma4_moe"])
def test_every_part_is_drawn_for_other_kinds_of_model(open_page, name):
    page = open_page(FOLDER / name, "--activations")
    follow(page, "Activations", "#heat")
    follow(page, "Predictions", "#predictions" if name == "gemma4_moe" else "text=predict nothing alone")
    follow(page, "Nearest tokens", "#nearest td")
    assert "No value passes" in follow(page, "Ranges", "#overflow").text_content()


def test_what_cannot_be_shown_is_refused(shared_gemcut, compiled, scratch):
    page = ("--html", scratch / "page.html")
    assert "at most 64" in shared_gemcut.error("inspect", FOLDER / "llama", *page, "--ids", "2," * 64 + "2")
    error = shared_gemcut.error("inspect", compiled(FOLDER / "llama"), *page, "--activations", status=2)
    assert "is compiled" in error and "checkpoint" in error
