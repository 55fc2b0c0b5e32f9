"""Guessing tokens ahead changes no reply. How many are guessed depends on timing, so is not tested here."""

import json
import os
import shutil

import pytest
from talker import MODELS, write_talker

# The tiny model's greedy text soon repeats itself, and both replies cross several KV pages and many windows.
SAMPLINGS = {"greedy": ("--temp", 0), "seeded": ("--seed", 3, "--temp", 0.3, "--repeat-penalty", 1.05)}


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_the_reply_is_that_of_plain_decoding(gemcut, artifact, sampling):
    def reply(*flags):
        return gemcut("run", artifact, "--raw", "abc abc abc", "--max-tokens", 300, *SAMPLINGS[sampling], *flags).stdout

    plain = reply("--no-speculation")
    assert len(plain) == 301
    assert reply() == plain
    assert reply("--chunk", 3) == plain
    assert reply("--draft", artifact) == plain


def test_a_draft_model_needs_the_same_vocabulary(gemcut, artifact, scratch):
    draft = write_talker(scratch / "étranger")
    tokenizer = json.loads((draft / "tokenizer.json").read_text())
    vocabulary = tokenizer["model"]["vocab"]
    tokenizer["model"]["vocab"] = {token.swapcase() if len(token) == 1 else token: i for token, i in vocabulary.items()}
    (draft / "tokenizer.json").write_text(json.dumps(tokenizer))
    assert f"{draft} has another vocabulary" in gemcut.error("run", artifact, "Hi", "--draft", draft)


def test_a_draft_model_cannot_go_with_no_speculation(gemcut, artifact):
    assert "--draft" in gemcut.error("run", artifact, "Hi", "--draft", artifact, "--no-speculation", status=2)


ASSISTANT = MODELS / "gemma4_e2b_assistant"


@pytest.fixture(scope="module")
def gemma4(tmp_path_factory):
    return write_talker(tmp_path_factory.mktemp("modèles") / "gemma4", source=MODELS / "gemma4_e2b")


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_an_assistant_changes_no_reply(shared_gemcut, compiled, gemma4, sampling):
    def reply(model, *flags):
        flags += ("--max-tokens", 200, *SAMPLINGS[sampling])
        return shared_gemcut("run", model, "--raw", "abc abc abc", *flags).stdout

    paired = compiled(gemma4, "--draft", ASSISTANT)
    plain = reply(paired, "--no-speculation")
    assert len(plain) == 201
    assert reply(paired) == plain
    assert reply(paired, "--chunk", 3) == plain
    assert reply(paired, "--draft", paired) == plain


def test_a_pair_is_cached_until_its_assistant_changes(gemcut, gemma4, scratch):
    assistant = shutil.copytree(ASSISTANT, scratch / "aide")

    def compiles(draft):
        return "compiling" in gemcut("run", gemma4, "Hi", "--max-tokens", 3, "--draft", draft, cwd=scratch).stderr

    assert compiles(assistant)
    assert not compiles("./aide/")
    assert "aide, 3 layers" in gemcut("inspect", gemma4, "--draft", assistant).stdout
    os.utime(assistant / "model.safetensors", (0, 0))
    assert compiles(assistant)
    assert len(list(gemcut.cache.rglob("*.gemcut"))) == 1


def test_inspect_shows_an_assistant(gemcut, compiled, gemma4):
    paired = gemcut("inspect", compiled(gemma4, "--draft", ASSISTANT)).stdout
    assert "assistant:    gemma4_e2b_assistant, 3 layers of hidden size 32, scoring 24 tokens a step" in paired
    assert "dispatches in draft" in paired
    assert "drafts for:   gemma4 of hidden size 64, scoring 24 tokens a step" in gemcut("inspect", ASSISTANT).stdout


def test_an_assistant_in_the_wrong_place_is_refused_with_the_remedy(gemcut, artifact, checkpoint, gemma4, scratch):
    output = ("-o", scratch / "out.gemcut")
    for command in [("run", ASSISTANT, "Hi"), ("compile", ASSISTANT), ("compile", ASSISTANT, *output)]:
        assert "name that model, and give this one to --draft" in gemcut.error(*command)
    assert "name the model's checkpoint" in gemcut.error("run", artifact, "Hi", "--draft", ASSISTANT, status=2)
    assert "that model is gemma3" in gemcut.error("run", checkpoint, "Hi", "--draft", ASSISTANT)
    assert "`gemcut run`" in gemcut.error("compile", gemma4, "--draft", checkpoint, *output)
    assert "`gemcut run`" in gemcut.error("compile", gemma4, "--draft", artifact, *output, status=2)
    assert "no model at" in gemcut.error("compile", gemma4, "--draft", scratch / "absent", *output)
    assert "--draft" in gemcut.error("logits", artifact, "--ids", "1,2", "--guesses", 1, *output)
    assert "none of the 2" in gemcut.error("logits", artifact, "--ids", "1,2", "--guesses", 2, *output, status=2)
    assert not (scratch / "out.gemcut").exists()


def test_the_output_may_not_replace_the_assistant(gemcut, gemma4, scratch):
    assistant = shutil.copytree(ASSISTANT, scratch / "aide")
    assert "would replace" in gemcut.error(
        "compile", gemma4, "--draft", assistant, "-o", assistant / "config.json", status=2
    )
