"""Images and audio in `run` and its chat."""

import re
import shutil
from contextlib import closing

import pytest
from media_requests import MEDIA, TOWERS, case_of
from terminal_session import TerminalSession

SEEDED = ("--temp", 1, "--seed", 3, "--max-tokens", 60)  # A greedy reply of this model is all line ends.
WIDE, SOUND = MEDIA / "wide.png", MEDIA / "mono.wav"


@pytest.fixture
def model(compiled):
    return compiled(TOWERS / "gemma4_e2b")


def counts(screen):
    """The prompt's tokens, and how many of them were cached."""
    return tuple(map(int, re.search(r"\[prompt: (\d+) tokens, (\d+) cached", screen).groups()))


def test_media_come_before_the_text_in_the_order_of_their_flags(gemcut, model):
    def run(*arguments):
        return gemcut("run", model, *SEEDED, "--stats", *arguments)

    case = case_of("gemma4_e2b", "image")
    assert counts(run("--image", WIDE, case["parts"][1]).stderr)[0] == len(case["ids"])
    both = ("--audio", SOUND, "--image", WIDE)
    reply = run(*both, "Hi").stdout
    assert reply == run(*both, "--raw", "<|turn>user\n<|audio|><|image|>Hi<turn|>\n<|turn>model\n").stdout
    assert reply != run(*both[2:], *both[:2], "Hi").stdout
    assert run(*both).stdout == run(*both, "--raw", "<|turn>user\n<|audio|><|image|><turn|>\n<|turn>model\n").stdout
    assert run(*both, "--raw", "Hi").stdout == run(*both, "--raw", "<|audio|><|image|>Hi").stdout


def test_a_bad_file_is_refused_before_a_compile(gemcut, scratch):
    (scratch / "cut.png").write_bytes(WIDE.read_bytes()[:2000])
    for flag, file in (("--image", scratch / "cut.png"), ("--image", scratch / "absent.png"), ("--audio", WIDE)):
        assert file.name in gemcut.error("run", TOWERS / "gemma4_e2b", flag, file, "Hi")
    assert not list(gemcut.cache.rglob("*.gemcut"))


def test_a_file_may_be_piped(gemcut, model):
    expected = gemcut("run", model, *SEEDED, "--audio", SOUND, "Hi").stdout
    assert gemcut("run", model, *SEEDED, "--audio", "-", "Hi", stdin=SOUND.read_bytes()).stdout == expected
    assert "only once" in gemcut.error("run", model, "--image", "-", "-f", "-", status=2)


def test_a_file_without_its_flag_is_not_taken_for_text(gemcut, model):
    assert "--audio before each" in gemcut.error("run", model, "--image", WIDE, SOUND, status=2)
    assert "--image before each" in gemcut.error("run", model, "Hi", "--image", WIDE, WIDE, status=2)
    assert "--image before each" in gemcut.error("run", model, "--image", WIDE, WIDE, "Hi", status=2)
    assert "with --image" in gemcut.error("run", model, "-f", WIDE)


def test_the_chat_says_when_a_file_is_not_sent(gemcut, model):
    with closing(TerminalSession(gemcut.command("run", model, "--ctx-size", 32), gemcut.env)) as chat:
        chat.wait_for_prompt()
        assert "write /image" in chat.enter(f"'{WIDE}' ")
        chat.enter(f"/image {WIDE}")
        screen = chat.enter("Hi")
        assert "with its images and audio" in screen and "attach them again" in screen


def test_a_model_without_the_tower_says_so(gemcut, artifact):
    assert "takes no images" in gemcut.error("run", artifact, "--image", WIDE, "Hi")


def test_the_chat_keeps_media_across_turns_and_past_a_bad_file(gemcut, model, scratch):
    picture, sound = shutil.copy(WIDE, scratch / "l'été (1).png"), shutil.copy(SOUND, scratch / "a b.wav")
    expected = gemcut("run", model, *SEEDED, "--stats", "--image", WIDE, "--audio", SOUND, "Hi")
    replies, env = scratch / "replies.txt", gemcut.env | {"HOME": str(scratch)}
    with (
        replies.open("wb") as stdout,
        closing(TerminalSession(gemcut.command("run", model, *SEEDED), env, stdout)) as chat,
    ):
        chat.wait_for_prompt()
        chat.enter("/image " + re.sub(r"([ '()])", r"\\\1", str(picture)) + " ")
        assert "error" in chat.enter(f"/image '{sound}'")
        chat.enter('/audio "~/a b.wav"')
        size, _ = counts(chat.enter("Hi"))
        assert size == counts(expected.stderr)[0] and replies.read_bytes().decode() == expected.stdout
        assert counts(chat.enter("/regen")) == (size, size - 1)
        picture.unlink()
        assert counts(chat.enter("And?"))[1] >= size - 1  # The reply may merge with the line end before it.

        chat.enter(f"/image {WIDE}")
        chat.enter("/clear")
        assert counts(chat.enter("Hi"))[0] < 20
        chat.enter(f"/audio {SOUND}")
        assert counts(chat.enter(""))[0] > 40
