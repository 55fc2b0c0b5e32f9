"""The command-line programs that the package carries."""

import logging
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

from gemcut._keywords import check_keywords
from gemcut._library import Error

FOLDER = Path(__file__).parent / "bin"
ERROR_PREFIX = "gemcut: error: "
STORED_DEFAULTS = """
    chat_template frequency_penalty max_tokens min_p presence_penalty repeat_last_n repeat_penalty stop system
    temperature top_k top_p
"""

Place = str | os.PathLike[str]
log = logging.getLogger("gemcut")


def with_python_names(message: str) -> str:
    """Replaces the flags of `gemcut compile` in its error with the keywords of `compile`."""
    flags = (
        r"(?<!\S)--(device|cpu|profile|quantize|size|calibrate|kv|draft|lora|without-dense)(?=[ ,:;]|$)(?! to `gemcut)"
    )
    message = message.removesuffix("; see `gemcut compile --help`")
    return re.sub(
        flags, lambda flag: ("" if flag[1] == "device" else "compile's ") + f"`{flag[1].replace('-', '_')}`", message
    )


def compile(
    model: Place,
    output: Place | None = None,
    *,
    device: str | None = None,
    cpu: str | None = None,
    profile: Place | None = None,
    quantize: str | float | None = None,
    size: str | int | None = None,
    calibrate: Place | None = None,
    kv: str | None = None,
    draft: Place | None = None,
    lora: Place | None = None,
    without_dense: bool = False,
    **defaults: Place | float | list[str],
) -> Path:
    """Compiles a checkpoint or a repository as `gemcut compile` does, into `output` or else the cache.

    `defaults` are stored in the artifact: `system`, `chat_template`, and sampling fields such as `temperature`.
    """
    check_keywords("compile()", defaults, STORED_DEFAULTS.split())
    given = {
        "output": output,
        "device": device,
        "cpu": cpu,
        "profile": profile,
        "kv": kv,
        "draft": draft,
        "lora": lora,
        "calibrate": calibrate,
    }
    flags = [f"--{name}={os.fspath(value)}" for name, value in given.items() if value is not None]
    flags += [f"--{name}={value}" for name, value in {"quantize": quantize, "size": size}.items() if value is not None]
    flags += ["--without-dense"] * without_dense
    for name, stored in defaults.items():
        for value in stored if isinstance(stored, list) else [stored]:
            flags += [f"--{name.replace('_', '-')}", os.fspath(value) if isinstance(value, os.PathLike) else str(value)]
    with subprocess.Popen(
        [FOLDER / "gemcut", "compile", *flags, "--", model],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as process:
        assert process.stdout is not None and process.stderr is not None
        last = ""
        try:
            for line in process.stderr:
                last = line.decode(errors="replace").rstrip()
                log.info("%s", last.removeprefix("gemcut: "))
            cached = os.fsdecode(process.stdout.read().removesuffix(b"\n"))
        except BaseException:
            process.terminate()
            process.wait()
            raise
    if process.returncode != 0:
        message = last if last.startswith(ERROR_PREFIX) else f"the compiler ended with {process.returncode}; try again"
        raise Error(
            with_python_names(message.removeprefix(ERROR_PREFIX)), "invalid" if process.returncode == 2 else "failed"
        )
    return Path(cached if output is None else output)


def main() -> None:
    """Becomes the program that it was started as."""
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    program = FOLDER / Path(sys.argv[0]).name
    os.execv(program, [str(program), *sys.argv[1:]])
