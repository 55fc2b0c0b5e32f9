"""Drives a program through a pseudo-terminal, as a person at a keyboard would."""

import fcntl
import os
import select
import struct
import subprocess
import termios
import time

PATIENCE = 300  # Seconds before a wait counts as a hang.
PROMPT = "\x1b[?2004h"  # The chat turns bracketed paste on each time that it asks for a line.


class TerminalSession:
    def __init__(self, command, env, stdout=None, columns=200):
        self.keyboard, terminal = os.openpty()
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))
        self.process = subprocess.Popen(
            command,
            env=env | {"TERM": "xterm", "LC_ALL": "C", "EDITRC": os.devnull},
            stdin=terminal,
            stdout=stdout or terminal,
            stderr=terminal,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(terminal)
        self.unread = b""

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.keyboard)

    def type(self, keys):
        os.write(self.keyboard, keys.encode())

    def read_some(self, seconds):
        """Gives False once the program has closed the terminal."""
        try:
            if select.select([self.keyboard], [], [], seconds)[0]:
                self.unread += os.read(self.keyboard, 65536)
        except OSError:
            return False
        return True

    def wait_until(self, condition, nudge=lambda: None):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            nudge()
            still_open = self.read_some(0.02)
            assert (still_open or condition()) and time.monotonic() < deadline, self.unread

    def is_editing(self):
        return not termios.tcgetattr(self.keyboard)[3] & termios.ICANON

    def wait_for_prompt(self):
        """Gives what was shown since the last prompt."""
        self.wait_until(lambda: PROMPT.encode() in self.unread and self.is_editing())
        shown, _, self.unread = self.unread.partition(PROMPT.encode())
        return shown.decode()

    def enter(self, line):
        self.type(line + "\r")
        return self.wait_for_prompt()

    def finish(self):
        """Gives the exit status."""
        self.wait_until(lambda: not self.read_some(0))
        return self.process.wait(PATIENCE)
