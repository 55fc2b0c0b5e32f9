"""The page of gemcut inspect --html, in headless Chromium."""

import json
import re

import pytest
from gguf_forms import convert
from pages import follow
from planted import in_value, with_edit
from tiny_models import FOLDER, TinyModel

pytestmark = pytest.mark.extra

GEMMA3 = FOLDER / "gemma3"
MARKUP = "</script><img src=x onerror=\"document.title='taken'\"><!--DATA-->&amp;"


def with_layers(model, count):
    first = {name: values for name, values in model.weights.items() if "model.layers.0." in name}
    model.weights = {name: values for name, values in model.weights.items() if ".layers." not in name}
    for layer in range(count):
        model.weights |= {name.replace(".0.", f".{layer}."): values for name, values in first.items()}
    types = ["full_attention" if layer % 6 == 5 else "sliding_attention" for layer in range(count)]
    model.text_config.update(num_hidden_layers=count, layer_types=types)
    return model


def test_sixty_layers_fold_and_every_view_works(open_page, scratch):
    page = open_page(with_layers(TinyModel("gemma3"), 60).save(scratch / "deep"), "--activations")
    assert "8 layers: 11, 17, 23, 29, 35, 41, 47, 53" in page.locator("#graph .title").all_text_contents()
    assert page.locator("#graph .node").count() < 50
    follow(page, "unfold", "text=fold")
    page.wait_for_function("document.querySelectorAll('#graph .node').length > 300")

    page.fill("#search", "layers.37.mlp.gate_proj")
    follow(page, "layer37.gate+up.mul", "#code")
    assert "gemcut.gelu_tanh" in page.text_content("#code")
    follow(page, "Assembly", "#code:has-text('kernel.linear.gelu_tanh.mul')")

    follow(page, "Passes", "#differences")
    follow(page, "fuse-attention", "#differences .added")
    page.select_option("select", "37")
    page.wait_for_selector(".added:has-text('layer37')")
    ops = lambda kind: re.findall(r"= gemcut\.(\w+)", " ".join(page.locator(kind).all_text_contents()))  # noqa: E731
    assert ops(".removed") == ["attention_scores", "scale", "mask", "softmax", "attention_values"]
    assert ops(".added") == ["attention"]

    assert "0-59" in follow(page, "Fusions", "main:has-text('declined')").text_content()
    follow(page, "Memory", "#plan")
    assert page.locator("#plan rect").count() > 600
    follow(page, "Activations", "#heat")
    assert page.locator("select option").count() == 60


def test_timings_and_errors_lie_over_the_graph(open_page, shared_gemcut, scratch):
    edit = in_value("layer2.q_norm.rope", " {", " adjacent {")
    artifact = with_edit(shared_gemcut, GEMMA3, scratch / "wrong.gemcut", edit)
    errors, timings = scratch / "errors.json", scratch / "timings.json"
    errors.write_text(shared_gemcut("verify", artifact, "--source", GEMMA3, "--unedited", "--json", status=1).stdout)
    timings.write_text(shared_gemcut("profile", artifact, "-p", 8, "-n", 1, "--no-ceilings", "--json").stdout)
    page = open_page(artifact, "--errors", errors, "--timings", timings)
    assert page.locator("circle.wrong").count() == 1
    assert page.locator("rect.time").count() == page.locator(".node").count()
    assert "%layer2.q_norm.rope" in page.text_content(".fault")
    assert "q_norm.rope" in page.text_content("aside h2")
    follow(page, "Passes", "text=An artifact keeps no IR")

    refusal = lambda *flags: shared_gemcut.error("inspect", *flags, "--html", scratch / "no.html")  # noqa: E731
    assert "holds no timings" in refusal(artifact, "--timings", errors)
    assert "other dispatches" in refusal(FOLDER / "llama", "--errors", errors)
    assert not (scratch / "no.html").exists()


def test_names_stay_text(open_page, scratch):
    checkpoint = convert(TinyModel("llama"), scratch)
    checkpoint = checkpoint.rename(scratch / "<img src=x onerror=alert(1)>.gguf")
    (scratch / "profile.json").write_text(json.dumps({"name": MARKUP}))
    page = open_page(checkpoint, "--profile", scratch / "profile.json", "--device", "metal")
    assert page.text_content("#name") == "<img src=x onerror=alert(1)>"
    assert page.text_content("#facts").endswith(MARKUP)
    page.fill("#search", "<img")
    page.wait_for_selector("text=lines of IR")
    follow(page, "Graph", "#graph")
    page.locator(".node").nth(2).click()
    follow(page, "Metal", "#code:has-text('main0')")
    assert page.locator("img").count() == 0 and page.title() != "taken"
