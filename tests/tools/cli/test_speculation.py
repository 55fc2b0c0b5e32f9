"""Guessing tokens ahead changes no reply. How many are guessed depends on timing, so is not tested here."""

import json

import pytest
from talker import write_talker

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
