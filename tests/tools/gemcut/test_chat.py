"""The chat, in a terminal. Each reply must be what a fresh process makes of the whole transcript."""

import json
import re
import signal
import time

import pytest
from talker import TOKENS, transcript, write_talker
from terminal_session import PROMPT, TerminalSession

GREEDY = ("--temp", 0, "--repeat-penalty", 3, "--max-tokens", 24)


@pytest.fixture
def replies_file(scratch):
    return scratch / "replies.txt"


@pytest.fixture
def start(gemcut, artifact, replies_file):
    sessions = []

    def start_chat(*flags, model=artifact):
        with replies_file.open("wb") as stdout:
            sessions.append(TerminalSession(gemcut.command("run", model, *flags), gemcut.env, stdout))
        sessions[-1].wait_for_prompt()
        return sessions[-1]

    yield start_chat
    for session in sessions:
        session.close()


@pytest.fixture
def replies(replies_file):
    return lambda: replies_file.read_text(encoding="utf-8").split("\n")[:-1]


@pytest.fixture
def fresh_reply(gemcut, artifact):
    def reply(*messages, system=None):
        return gemcut("run", artifact, "--raw", transcript(*messages, system=system), *GREEDY).stdout[:-1]

    return reply


def prompt_counts(screen):
    """The prompt's tokens, and how many of them were cached."""
    return tuple(map(int, re.search(r"\[prompt: (\d+) tokens, (\d+) cached.*tokens/s", screen).groups()))


def test_a_turn_keeps_the_cache_of_those_before(start, replies, fresh_reply):
    chat = start(*GREEDY, "--system", "Be brief")
    first_size, _ = prompt_counts(chat.enter("Café?"))
    _, cached = prompt_counts(chat.enter("And then"))
    first, second = replies()
    assert first == fresh_reply("Café?", system="Be brief")
    assert second == fresh_reply("Café?", first, "And then", system="Be brief")
    assert cached == first_size + 23  # A reply's last token is sampled but not run.
    chat.type("/exit\r")
    assert chat.finish() == 0


def test_system_and_set_change_the_replies_from_then_on(start, replies, fresh_reply):
    chat = start("--system", "Old")
    assert "Old" in chat.enter("/system")
    for line in ("/system Be brief", "/set temp 0", "/set parameter repeat_penalty 3", "/set max-tokens 24"):
        assert "error" not in chat.enter(line)
    for line, cause in [("/set temp hot", "a number"), ("/set top-p 7", "top"), ("/set warmth 1", "no setting")]:
        assert cause in chat.enter(line)
    assert re.search(r"max-tokens +24", chat.enter("/set"))
    chat.enter("One")
    chat.enter('/system ""')
    chat.enter("Two")
    first, second = replies()
    assert (first, second) == (fresh_reply("One", system="Be brief"), fresh_reply("One", first, "Two"))


def test_save_writes_the_conversation_and_replaces_no_other_file(start, replies, scratch):
    chat = start(*GREEDY, "--system", "Be brief")
    chat.enter("One")
    chat.enter(f"/save {scratch}/chat.json")
    chat.enter("Two")
    chat.enter("/regen")
    chat.enter(f"/save {scratch}/chat.json")
    said = [
        (message["role"], message["content"]) for message in json.loads((scratch / "chat.json").read_text())["messages"]
    ]
    first, _, last = replies()
    assert said == [("system", "Be brief"), ("user", "One"), ("assistant", first), ("user", "Two"), ("assistant", last)]
    chat.enter(f"/save {scratch}/chat.md")
    assert f"## User\n\nTwo\n\n## Assistant\n\n{last}\n" in (scratch / "chat.md").read_text()
    assert "exists already" in chat.enter(f"/save {scratch}/replies.txt") and len(replies()) == 3


def test_a_terminal_gets_lines_that_end_between_words(gemcut, artifact):
    command = ["run", artifact, "Hi", "--temp", 5, "--seed", 1, "--max-tokens", 240]
    session = TerminalSession(gemcut.command(*command), gemcut.env, columns=80)
    assert session.finish() == 0
    session.close()
    whole = gemcut(*command).stdout.rstrip("\n").replace("\x1b", "\ufffd")
    lines = session.unread.decode().split("gemcut: ")[0].rstrip("\r\n").split("\r\n")
    assert " " in whole and len(lines) > 2 and max(map(len, lines)) <= 80
    assert "".join(lines).replace(" ", "") == whole.replace(" ", "")
    assert {word for word in whole.split(" ") if len(word) <= 80} - {""} <= set(" ".join(lines).split(" "))


def test_clear_forgets_the_conversation(start, replies, fresh_reply):
    chat = start(*GREEDY)
    chat.enter("One")
    chat.enter("/clear")
    assert "no reply to make again" in chat.enter("/regen")
    chat.enter("Two")
    assert replies()[1] == fresh_reply("Two")
    chat.type("\x04")
    assert chat.finish() == 0


def test_regen_draws_another_reply_from_the_cache(start, replies):
    chat = start("--seed", 1, "--temp", 50, "--top-k", 0, "--max-tokens", 300)  # Far past the sliding window.
    size, _ = prompt_counts(chat.enter("Hello"))
    assert prompt_counts(chat.enter("/regen")) == (size, size - 1)
    first, second = replies()
    assert first != second
    assert prompt_counts(chat.enter("x"))[0] == size + 300 + 7


def test_read_puts_a_windows_file_before_the_next_message(start, replies, fresh_reply, scratch):
    notes = scratch / "mes notes.txt"
    notes.write_text("é1\r\n2\r\n", encoding="utf-16", newline="")
    chat = start(*GREEDY)
    assert "cannot open absent.txt" in chat.enter("/read absent.txt")
    chat.enter(f"/read '{notes}'")
    chat.enter("Sum up")
    assert replies() == [fresh_reply("é1\n2\n\nSum up")]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("cafx\x7fée\x7f!\x01A ", "A café!"),
        ("\x1b[200~one\r/clear\x1b[201~!", "one\n/clear!"),
        ("//help", "/help"),
        ("/etc/hosts?", "/etc/hosts?"),
    ],
    ids=["editing", "paste", "escaped slash", "path"],
)
def test_keys_make_one_message(start, replies, fresh_reply, keys, message):
    size, _ = prompt_counts(start(*GREEDY).enter(keys))
    assert size == len(message) + 6
    assert replies() == [fresh_reply(message)]


def test_a_backslash_continues_a_message_and_history_recalls_it(start, replies, fresh_reply):
    chat = start(*GREEDY)
    chat.enter("one\\")
    chat.enter("two")
    chat.enter("/clear")
    chat.enter("\x1b[A\x1b[A")
    assert replies() == [fresh_reply("one\ntwo")] * 2


def test_commands_are_listed_and_a_mistyped_one_is_not_sent(start, replies):
    chat = start(*GREEDY)
    assert "/regen" in chat.enter("/help")
    assert "no command /claer" in chat.enter("/claer")
    assert replies() == []


def test_a_full_context_drops_the_oldest_turns_with_a_notice(start, replies, fresh_reply):
    chat = start(*GREEDY, "--ctx-size", 90)
    assert "dropped" not in chat.enter("One") + chat.enter("Two")
    assert "oldest turn is dropped" in chat.enter("Six")
    assert "has 106 tokens" in chat.enter("x" * 100)
    chat.enter("/regen")
    assert replies()[2:] == [fresh_reply("Two", replies()[1], "Six")] * 2


def test_ctrl_c_stops_a_reply_and_keeps_the_chat(start, replies, replies_file):
    chat = start("--seed", 1)
    chat.type("Go on\r")
    chat.wait_until(lambda: replies_file.stat().st_size > 0)
    chat.type("\x03")
    size, _ = prompt_counts(chat.wait_for_prompt())
    written = replies_file.stat().st_size
    (partial,) = replies()

    chat.type("More\r")
    chat.wait_until(lambda: replies_file.stat().st_size > written)
    chat.type("\x03")
    assert prompt_counts(chat.wait_for_prompt())[0] == size + len(partial) + 10


def test_ctrl_c_at_the_prompt_discards_the_line(start, replies, fresh_reply):
    chat = start(*GREEDY)
    chat.type("mistake")
    chat.wait_until(lambda: b"mistake" in chat.unread)
    time.sleep(0.1)  # libedit misses a signal that comes between its echo and its next read.
    chat.type("\x03")
    chat.wait_for_prompt()
    chat.enter("Hi")
    assert replies() == [fresh_reply("Hi")]


def test_a_request_to_terminate_ends_the_chat_and_restores_the_terminal(start):
    chat = start()
    chat.process.send_signal(signal.SIGTERM)
    assert chat.finish() == 130
    assert not chat.is_editing()
    assert PROMPT.encode() not in chat.unread


def test_a_model_cannot_drive_the_terminal(gemcut, scratch):
    others = [i for i, token in enumerate(TOKENS) if token != "\x1b"]
    model = write_talker(scratch / "\x1b]0;title\x07", suppress_tokens=others)
    session = TerminalSession(gemcut.command("run", model, "Hi", "--max-tokens", 3), gemcut.env)
    assert session.finish() == 0
    session.close()
    assert "\ufffd\ufffd\ufffd\r\n" in session.unread.decode()
    assert not re.search("\x1b(?!\\[K)|\x07", session.unread.decode())  # A progress bar erases its line.
    assert gemcut("run", model, "Hi", "--max-tokens", 3).stdout == "\x1b\x1b\x1b\n"
    assert "\x1b" not in gemcut("inspect", model).stdout + gemcut("cache", "list").stdout


def test_a_trained_model_remembers_the_last_turn(start, replies, smollm2):
    chat = start("--temp", 0, "--max-tokens", 60, model=smollm2)
    chat.enter("What is the capital of France?")
    count = len(replies())
    assert prompt_counts(chat.enter("Which river flows through that city?"))[1] > 30
    assert "Seine" in " ".join(replies()[count:])
