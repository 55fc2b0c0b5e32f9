"""`gemcut run` with one prompt."""

import json
import re
import signal
import subprocess

import numpy as np
import pytest
from talker import BOS, SOURCE, TOKENS, UNSPOKEN, encode, read_logits, transcript, write_talker

# At this temperature the reply to a fixed seed is sensitive to every token of the prompt.
SEEDED = ("--seed", 7, "--temp", 2, "--top-k", 0, "--top-p", 1, "--max-tokens", 60)


@pytest.fixture
def reply(gemcut, artifact):
    """The reply, with the length of its prompt."""

    def run(*arguments, stdin=b""):
        result = gemcut("run", artifact, *arguments, *SEEDED, "--stats", stdin=stdin)
        return result.stdout, int(re.search(r"\[prompt: (\d+) tokens", result.stderr)[1])

    return run


def test_greedy_text_is_the_argmax_of_the_logits(gemcut, artifact, scratch):
    prompt = "Once upon a time"
    text = gemcut("run", artifact, "--raw", prompt, "--temp", 0, "--max-tokens", 40).stdout.removesuffix("\n")
    assert len(text) == 40
    logits = read_logits(gemcut, artifact, [BOS, *encode(prompt + text)], scratch)
    logits[:, UNSPOKEN] = -np.inf
    assert list(logits.argmax(axis=1)[len(prompt) : -1]) == encode(text)


def test_a_prompt_goes_through_the_template(reply):
    assert reply("Hi é", "--system", "Be kind") == reply("--raw", transcript("Hi é", system="Be kind"))
    assert reply("Hi é")[0] != reply("Ho é")[0]


def test_a_raw_prompt_has_one_bos_either_way(reply):
    assert reply("--raw", "abc") == reply("--raw", "<bos>abc")
    assert reply("--raw", "abc")[1] == 4


def test_a_message_cannot_spell_a_control_token(reply):
    assert reply("<eos>")[1] == reply("x" * 5)[1]


def test_files_then_piped_input_then_the_argument_make_the_prompt(reply, scratch):
    (scratch / "a b.txt").write_text("one\n")
    assert reply(stdin=b"two\n") == reply("two")
    assert reply("--file", scratch / "a b.txt", "six", stdin=b"two\n") == reply("one\n\ntwo\n\nsix")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_and_crlf_change_nothing(reply, scratch, encoding):
    saved = "\ufeffCafé\r\nau lait\r\n".encode(encoding)
    (scratch / "prompt.txt").write_bytes(saved)
    assert reply("--file", scratch / "prompt.txt") == reply(stdin=saved) == reply("Café\nau lait")


@pytest.mark.parametrize(
    ("saved", "cause"),
    [(b"a\ncaf\xe9", "line 2 has the byte 0xe9"), (b"a\0b\0", "0x00"), (b"\xff\xfe\x00\xd8", "UTF-16")],
)
def test_a_file_that_is_not_text_is_refused(gemcut, artifact, scratch, saved, cause):
    (scratch / "prompt.txt").write_bytes(saved)
    error = gemcut.error("run", artifact, "--file", scratch / "prompt.txt")
    assert "prompt.txt" in error and cause in error


def test_a_template_file_replaces_the_models(gemcut, artifact, reply, scratch):
    template = scratch / "mine.jinja"
    template.write_bytes(b"\xef\xbb\xbfQ\r\n{{ messages[0].content }}\r\nA\r\n")
    assert reply("Hi", "--chat-template", template) == reply("--raw", "Q\nHi\nA")
    template.write_text("{% if %}")
    assert "mine.jinja" in gemcut.error("run", artifact, "Hi", "--chat-template", template)


def test_a_template_may_be_piped_or_in_json(gemcut, artifact, reply, scratch):
    source, file = "Q\n{{ messages[0].content }}", scratch / "tokenizer_config.json"
    right = reply("--raw", "Q\nHi")
    assert gemcut("run", artifact, "Hi", "--chat-template", "-", *SEEDED, stdin=source.encode()).stdout == right[0]
    for listed in (source, [{"name": "rag", "template": "?"}, {"name": "default", "template": source}]):
        file.write_text(json.dumps({"added_tokens_decoder": dict.fromkeys(range(6000), 0), "chat_template": listed}))
        assert reply("Hi", "--chat-template", file) == right
    for text, cause in [(json.dumps({"template": source}), '"chat_template"'), ("{" + source, "not valid JSON")]:
        file.write_text(text)
        assert cause in gemcut.error("run", artifact, "Hi", "--chat-template", file)


def test_a_template_may_be_named_and_must_print_the_prompt(gemcut, artifact, reply, scratch):
    assert reply("Hi", "--chat-template", "mistral-v1") == reply("--raw", "<bos> [INST] Hi [/INST]")
    assert "mistral-v7-tekken" in gemcut.error("run", artifact, "Hi", "--chat-template", "chatml")
    (scratch / "deaf.jinja").write_text("User: {{ prompt }}")
    assert "prints nothing" in gemcut.error("run", artifact, "Hi", "--chat-template", scratch / "deaf.jinja")


def test_a_model_with_no_template_continues_the_prompt(gemcut, reply, scratch):
    model = write_talker(scratch / "base", template=None)
    result = gemcut("run", model, "abc", *SEEDED)
    assert "no chat template" in result.stderr
    assert result.stdout == reply("--raw", "abc")[0]
    assert "--chat-template" in gemcut.error("run", model, "abc", "--system", "Be kind")


def test_a_model_with_no_tokenizer_is_refused(gemcut):
    assert "no tokenizer" in gemcut.error("run", SOURCE, "Hi")
    assert "no tokenizer" in gemcut.error("tokenize", SOURCE, "Hi")


@pytest.mark.parametrize(("inner", "layout"), [("snapshots", "Hugging Face's cache"), ("checkpoint-5", "trainer's")])
def test_tokenize_names_a_folder_that_is_no_model(gemcut, scratch, inner, layout):
    (scratch / "folder" / inner).mkdir(parents=True)
    assert layout in gemcut.error("tokenize", scratch / "folder", "Hi")


def test_a_seed_repeats_a_reply_and_no_seed_does_not(gemcut, artifact):
    def draw(*flags):
        return gemcut("run", artifact, "Hi", "--temp", 50, "--max-tokens", 40, *flags).stdout

    assert draw("--seed", 3) == draw("--seed", 3, "--threads", 3, "--chunk", 2) != draw("--seed", 4)
    assert draw() != draw()


def test_flags_override_the_checkpoints_sampling(gemcut, artifact, reply, scratch):
    model = write_talker(scratch / "narrow", do_sample=True, top_k=1)
    greedy = gemcut("run", artifact, "Hi", "--temp", 0, "--max-tokens", 60).stdout
    assert gemcut("run", model, "Hi", "--temp", 2, "--max-tokens", 60).stdout == greedy
    assert gemcut("run", model, "Hi", *SEEDED).stdout == reply("Hi")[0] != greedy


def test_a_stop_string_cuts_the_reply(reply):
    whole, _ = reply("Hi")
    stop = whole[20:24]
    assert reply("--stop", "[never]", f"--stop={stop}", "Hi")[0] == whole[: whole.index(stop)] + "\n"


def test_a_flag_that_may_be_repeated_takes_brackets_as_text(gemcut, artifact, reply, scratch):
    whole, _ = reply("Hi")
    letters = ",".join(sorted(filter(str.isalnum, set(whole))))
    assert letters and reply("Hi", "--stop", f"[{letters}]", f"--stop=[{letters}]")[0] == whole
    (scratch / "[draft]").write_text("Hi")
    assert gemcut("run", artifact, "-f", "[draft]", *SEEDED, cwd=scratch).stdout == whole


@pytest.mark.parametrize(("token", "listed"), [("<end_of_turn>", []), ("x", [TOKENS.index("x")])])
def test_the_tokenizer_and_the_checkpoint_both_name_stop_ids(gemcut, scratch, token, listed):
    others = [i for i, other in enumerate(TOKENS) if other != token]
    model = write_talker(scratch / "curt", suppress_tokens=others, eos_token_id=[0, *listed])
    result = gemcut("run", model, "Hi", "--max-tokens", 9, "--stats")
    assert result.stdout == "" and "reply: 1 token" in result.stderr


def test_a_prompt_is_never_shortened_to_fit(gemcut, artifact):
    result = gemcut("run", artifact, "--raw", "x" * 62, "--ctx-size", 64)
    assert len(result.stdout) == 2 and "context of 64 tokens is full" in result.stderr
    for tokens in (64, 65):
        error = gemcut.error("run", artifact, "--raw", "x" * (tokens - 1), "--ctx-size", 64)
        assert f"has {tokens} tokens" in error and "context of 64" in error


def test_ctrl_c_ends_a_reply(gemcut, artifact):
    command = gemcut.command("run", artifact, "Hi")
    with subprocess.Popen(command, env=gemcut.env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        assert process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        assert process.stdout.read().endswith(b"\n")
    assert process.returncode == 130


@pytest.mark.parametrize(
    "flags",
    [
        ("Hi", "--temp", "nan"),
        ("Hi", "--top-p", 2),
        ("Hi", "--max-tokens", 0),
        ("Hi", "--threads", "many"),
        ("Hi", "--raw", "--system", "x"),
        ("Hi", "--no-such-flag"),
        ("two", "prompts"),
        (),
    ],
    ids=str,
)
def test_a_usage_error_comes_before_any_compile(gemcut, checkpoint, flags):
    gemcut.error("run", checkpoint, *flags, status=2)
    assert not gemcut.cache.exists()


def test_a_trained_model_answers_and_stops(gemcut, smollm2):
    result = gemcut("run", smollm2, "What is the capital of France?", "--temp", 0, "--max-tokens", 300)
    assert "Paris" in result.stdout and "<|im_end|>" not in result.stdout
    assert "was cut" not in result.stderr
