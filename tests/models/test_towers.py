"""From an encoded image or sound onward, each multimodal model gives what transformers gives."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from tiny_models import F32_TOLERANCE, PRECISE, assert_close, assert_same_bits, deviations
from tiny_towers import BIDIRECTIONAL, CASES, FOLDER, NAMES, TOLERANCE, Case, change_image_processor, read_lines

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
LONG = pytest.mark.long
# The long ones need a compile of their own, for one changed setting.
MARKED_CASES = [pytest.param(name, marks=LONG if name.endswith(("default_budget", "whole")) else ()) for name in CASES]


@pytest.mark.parametrize("name", MARKED_CASES)
def test_ids_are_the_processors_and_logits_match_transformers(shared_gemcut, compiled, scratch, name):
    case = Case(name)
    artifact = compiled(case.checkpoint(scratch))
    ids = shared_gemcut("tokenize", artifact, case.text, *case.media_flags()).stdout
    assert list(map(int, re.findall(r"\d+", ids))) == case.ids
    assert_close(case.run(shared_gemcut, artifact, scratch), case.logits, TOLERANCE)


@LONG
@pytest.mark.parametrize("name", [f"{name}-image" for name in NAMES] + ["gemma4_e2b-audio", "gemma4_12b-audio"])
def test_with_f32_keys_and_values_logits_are_ten_times_closer(shared_gemcut, compiled, scratch, name):
    case = Case(name)
    assert_close(case.run(shared_gemcut, compiled(case.folder, *PRECISE.flags), scratch), case.logits, F32_TOLERANCE)


@pytest.mark.parametrize("name", NAMES)
def test_a_flipped_image_fails(shared_gemcut, compiled, scratch, name):
    case = Case(f"{name}-image")
    case.images = ["flipped.png"]
    assert deviations(case.run(shared_gemcut, compiled(case.folder), scratch), case.logits).max() > 10 * TOLERANCE


@pytest.mark.parametrize("name", BIDIRECTIONAL)
def test_the_logits_of_a_causal_mask_fail(shared_gemcut, compiled, scratch, name):
    case = Case(f"{name}-image")
    logits = case.run(shared_gemcut, compiled(case.folder), scratch)
    assert deviations(logits, case.expected("causal_logits")).max() > 10 * TOLERANCE


@LONG
def test_gemma4_is_causal_if_its_config_says_so(shared_gemcut, compiled, scratch):
    case = Case("gemma4_31b-image")
    folder = shutil.copytree(case.folder, scratch / "causal")
    config = json.loads((folder / "config.json").read_text())
    config["text_config"]["use_bidirectional_attention"] = None
    (folder / "config.json").write_text(json.dumps(config))
    assert_close(case.run(shared_gemcut, compiled(folder), scratch), case.expected("causal_logits"), TOLERANCE)


@pytest.mark.parametrize("name", ["gemma3-two_images", "gemma4_e2b-image_and_audio", "gemma4_31b-two_images"])
def test_chunks_and_threads_change_no_bit(shared_gemcut, compiled, scratch, name):
    case = Case(name)
    whole = case.run(shared_gemcut, compiled(case.folder), scratch, "--threads", 1)
    assert_same_bits(case.run(shared_gemcut, compiled(case.folder), scratch, "--chunk", 3, "--threads", 3), whole)


@pytest.fixture(scope="module")
def smolvlm(trained):
    """A `gemcut`, and the folder that it downloaded the model to."""
    gemcut, name = trained(SMOLVLM)
    hub = pytest.importorskip("huggingface_hub")
    cache = gemcut.env.get("HF_HUB_CACHE", f"{gemcut.env['HF_HOME']}/hub")
    return gemcut, Path(hub.try_to_load_from_cache(name, "config.json", cache)).parent


@LONG
@pytest.mark.parametrize("case", read_lines(FOLDER / "smolvlm" / "answers.jsonl"), ids=lambda c: "+".join(c["images"]))
def test_smolvlm_gives_the_greedy_answers_of_transformers(smolvlm, scratch, case):
    gemcut, folder = smolvlm
    model = SMOLVLM
    if case["image_processor"]:
        linked = shutil.copytree(folder, scratch / "SmolVLM", copy_function=os.symlink)
        model = change_image_processor(linked, case["image_processor"])
    images = [word for name in case["images"] for word in ("--image", FOLDER / "smolvlm" / name)]
    answer = gemcut("run", model, case["question"], *images, "--temp", 0, "-n", case["most_tokens"]).stdout
    assert answer.strip() == case["answer"].strip()
