"""--think, on a model two of whose characters are renamed to the markers of a thought."""

import json
import re
from types import SimpleNamespace

import pytest
from talker import TEMPLATE, TOKENS, transcript, write_talker
from terminal_session import TerminalSession

GREEDY = ("--temp", 0, "--repeat-penalty", 3, "--max-tokens", 24)
OPENER = "#"


@pytest.fixture(scope="module")
def thinker(shared_gemcut, artifact, tmp_path_factory):
    """Its template opens a thought when asked to, and its reply to "Hi" closes that after a few characters."""
    reply = shared_gemcut("run", artifact, "--raw", transcript("Hi") + OPENER, *GREEDY).stdout[:-1]
    closer = next(c for c in reply[6:] if c not in reply[:6] + transcript("Hi", "Ho") + " \x1b")
    thought, _, answer = reply.partition(closer)
    assert answer and OPENER not in reply

    folder = tmp_path_factory.mktemp("thinker")
    write_talker(folder / "model", TEMPLATE + "{{ '<think>' if enable_thinking }}")
    path = folder / "model" / "tokenizer.json"
    tokenizer = json.loads(path.read_text())
    for character, marker in ((OPENER, "<think>"), (closer, "</think>")):
        tokenizer["added_tokens"].append({"id": TOKENS.index(character), "content": marker})
    path.write_text(json.dumps(tokenizer))
    shared_gemcut("compile", folder / "model", "-o", folder / "thinker.gemcut")
    return SimpleNamespace(
        path=folder / "thinker.gemcut", thought=thought, answer=answer.replace(closer, ""), closer=closer
    )


def test_the_thought_goes_to_stderr_and_the_answer_to_stdout(gemcut, thinker):
    result = gemcut("run", thinker.path, "Hi", "--think", "on", *GREEDY)
    assert result.stdout == thinker.answer + "\n"
    assert result.stderr == thinker.thought + "\ngemcut: the reply was cut at --max-tokens 24\n"


def test_a_raw_prompt_is_continued_whole_on_stdout(gemcut, thinker):
    text = gemcut("run", thinker.path, "--raw", transcript("Hi") + "<think>", *GREEDY).stdout
    assert text.startswith(thinker.thought + "</think>")
    assert text.replace("</think>", "") == thinker.thought + thinker.answer + "\n"


@pytest.mark.parametrize("flags", [(), ("--think", "off")])
def test_otherwise_the_reply_starts_as_an_answer(gemcut, artifact, thinker, flags):
    plain = gemcut("run", artifact, "Hi", *GREEDY).stdout[:-1]
    closer = re.escape(thinker.closer)
    answer = re.sub(f"{OPENER}.*?({closer}|$)|{closer}", "", plain)  # The model may open a thought of its own.
    assert gemcut("run", thinker.path, "Hi", *flags, *GREEDY).stdout == answer + "\n"


def test_a_limit_inside_the_thought_is_told(gemcut, thinker):
    result = gemcut("run", thinker.path, "Hi", "--think", "on", *GREEDY[:-1], 4)
    assert result.stdout == ""
    assert result.stderr.startswith(thinker.thought[:4] + "\n") and "still thinking" in result.stderr


def test_a_chat_dims_the_thought_and_replays_only_the_answer(gemcut, thinker, scratch):
    with (scratch / "answers.txt").open("wb") as stdout:
        chat = TerminalSession(gemcut.command("run", thinker.path, "--think", "on", *GREEDY), gemcut.env, stdout)
    try:
        chat.wait_for_prompt()
        first, second = chat.enter("Hi"), chat.enter("Ho")
    finally:
        chat.close()
    assert "".join(re.findall("\x1b\\[2m(.*?)\x1b\\[22m", first)) == thinker.thought.replace("\x1b", "\ufffd")
    assert (scratch / "answers.txt").read_text(encoding="utf-8").startswith(thinker.answer + "\n")

    def tokens(*messages):
        return len(re.sub("<bos>|<end_of_turn>", "x", transcript(*messages)))

    assert f"prompt: {tokens('Hi', thinker.answer, 'Ho') + 1} tokens, {tokens('Hi')} cached" in second


def test_a_template_without_the_switch_refuses_the_flag(gemcut, artifact):
    assert "has no switch for thinking" in gemcut.error("run", artifact, "Hi", "--think", "on")
    assert "--think" in gemcut.error("run", artifact, "Hi", "--think", "maybe", status=2)
    assert "--think" in gemcut.error("run", artifact, "Hi", "--think", "on", "--raw", status=2)
