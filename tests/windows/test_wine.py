"""The longer tests of the zip, which need Linux's compiler, lavapipe or a pseudo-terminal."""

import re
import time

import pytest
from tiny_models import DEFAULT, FOLDER, TinyModel, assert_close
from windows_machine import needs_linux

pytestmark = [pytest.mark.long, needs_linux]

TALKER = FOLDER.parent / "artifacts/drafter-v1.gemcut"


def test_the_cpu_and_lavapipe_pass_the_self_test(windows):
    report = windows("devices", "--self-test")
    on_cpu, on_lavapipe = (
        re.findall(r"^ +ok +(.*?) +error", part, re.MULTILINE) for part in report.split("llvmpipe", 1)
    )
    assert on_cpu and on_lavapipe == on_cpu, report


def test_a_model_is_tuned_and_then_matches_transformers(windows, compiled, scratch):
    model = TinyModel("mistral")
    artifact = compiled(model.folder, "--device", "vulkan,cpu")
    assert "and stored them" in windows("tune", artifact, "--device", "vulkan:0", "--time-limit", 1, "-c", 64)
    for device in ("vulkan:0", "cpu"):
        logits = windows.logits(artifact, model.ids, scratch / "out.npy", "--prefill", 100, "--device", device)
        assert_close(logits, model.logits, DEFAULT.tolerance)


def test_the_threads_end_however_short_the_work(windows, scratch):
    for run in range(200):
        windows("logits", TALKER, "--ids", 1, "-t", 3, "-o", scratch / f"{run}.npy")
    assert len({file.read_bytes() for file in scratch.glob("*.npy")}) == 1


def test_a_chat_in_the_console(windows):
    from terminal_session import TerminalSession  # Windows cannot import it.

    flags = ("--seed", 7, "--temp", 1, "-n", 12)
    reply = windows("run", TALKER, "Héllo", *flags).strip()
    session = TerminalSession(["env", "LC_ALL=C.UTF-8", *windows.command("run", TALKER, *flags)], windows.env)

    def shown_after(keys: str, wanted: str) -> None:
        """Waits for the text, and for the prompt after it. Wine's console draws spaces by moving the cursor."""
        session.unread = b""
        session.type(keys)
        pattern = re.escape(wanted.replace(" ", "")) + ".*>$"
        plain = lambda: re.sub(r"\x1b\[[?\d;]*[A-Za-z]|\s", "", session.unread.decode(errors="ignore"))  # noqa: E731
        session.wait_until(lambda: re.search(pattern, plain()))
        time.sleep(0.5)  # The prompt comes just before the read.

    try:
        shown_after("", "lists the commands")
        shown_after("Héllo\r", reply)
        shown_after("/clear\r", "the conversation is cleared")
        session.type("\x03")  # It must not end the chat. Unlike Windows, Wine lets the read go on.
        time.sleep(0.5)
        shown_after("Héllo\r", reply)
        session.type("\x04")
        assert session.finish() == 0
    finally:
        session.close()
