"""`make install` gives a whole installation, or leaves the prefix as it was."""

import itertools
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
SCRIPT = ROOT / "tools/package/install.sh"
OLD = {"bin/gemcut": "1", "bin/another": "theirs", "lib/libgemcut.so": Path("libgemcut.so.1")}
NEW = {"bin/gemcut": "2", "lib/libgemcut.so": Path("libgemcut.so.2"), "share/doc/a page": "2" * 200_000}


def write(folder, files):
    """A path among the values is a link's target."""
    for name, value in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (Path.symlink_to if isinstance(value, Path) else Path.write_text)(folder / name, value)
    return folder


def contents(folder):
    def entry(path):
        return path.readlink() if path.is_symlink() else (path.stat().st_mode, path.is_file() and path.read_bytes())

    return {path.relative_to(folder): entry(path) for path in folder.rglob("*")}


def install(build, prefix, *wrapper, **variables):
    options = {"capture_output": True, "text": True, "start_new_session": True, "env": os.environ | variables}
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # A background job ignores it.
    return subprocess.run([*wrapper, SCRIPT, build, prefix], check=False, **options)


@pytest.fixture
def build(scratch):
    """A build folder that installs NEW."""
    rule = 'file(INSTALL "${CMAKE_CURRENT_LIST_DIR}/files/" DESTINATION "${CMAKE_INSTALL_PREFIX}")'
    write(scratch / "build/files", NEW)
    return write(scratch / "build", {"cmake_install.cmake": rule})


@pytest.fixture
def prefix(scratch):
    return write(scratch / "prefix", OLD)


@pytest.fixture
def upgraded(scratch):
    return contents(write(scratch / "expected", OLD | NEW))


def test_it_installs_what_cmake_does(installed, gemcut, scratch):
    result = install(gemcut.program.parents[1], "/opt/gemcut", DESTDIR=str(scratch))
    assert result.returncode == 0, result.stderr
    assert contents(scratch / "opt/gemcut") == contents(installed.prefix)


@pytest.mark.parametrize("fault", ["exit 1", 'kill -INT 0; "$real" "$@"; exit'], ids=["failure", "ctrl-c"])
def test_a_fault_at_any_step_leaves_the_old_installation_or_the_new(build, prefix, upgraded, scratch, fault):
    before, count = contents(prefix), scratch / "count"
    for name in ("cmake", "mkdir", "cp", "mv"):
        script = f"""#!/bin/sh
            real='{shutil.which(name)}'; read -r left <'{count}'; echo $((left - 1)) >'{count}'
            if [ "$left" = 0 ]; then {fault}; fi; exec "$real" "$@" """
        (write(scratch / "faulty", {name: script}) / name).chmod(0o755)
    for step in itertools.count():
        count.write_text(f"{step}\n")
        result = install(build, prefix, PATH=f"{scratch / 'faulty'}:{os.environ['PATH']}")
        if result.returncode == 0:
            break
        assert contents(prefix) == before and "nothing in" in result.stderr, step
    # There are two new folders and three files. Ctrl-C is ignored once the five renames have begun.
    assert step == (11 if fault == "exit 1" else 6) and contents(prefix) == upgraded


def test_a_first_installation_that_fails_leaves_no_folder(build, scratch):
    result = install(build, scratch / "new/prefix", "bash", "-c", 'cp() { false; }; export -f cp; "$@"', "-")
    assert result.returncode == 1 and not (scratch / "new").exists()


def test_a_folder_that_cannot_be_written_changes_nothing(build, prefix):
    (prefix / "lib").chmod(0o555)
    before = contents(prefix)
    as_anyone = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] if os.geteuid() == 0 else []
    result = install(build, prefix, *as_anyone)
    assert "Permission denied" in result.stderr and "use sudo" in result.stderr
    assert result.returncode == 1 and contents(prefix) == before


def test_a_folder_in_the_place_of_a_file_is_kept(build, prefix):
    before = contents(write(prefix, {"share/doc/a page/notes": "mine"}))
    result = install(build, prefix)
    assert "is a folder" in result.stderr and result.returncode == 1 and contents(prefix) == before


def test_a_full_disk_changes_nothing(build, prefix, scratch):
    unshare = ["unshare", "--map-root-user", "--mount"]
    if sys.platform != "linux" or subprocess.run([*unshare, "true"], check=False).returncode != 0:
        pytest.skip("this user cannot mount a small disk")
    (scratch / "disk").mkdir()
    on_disk = 'cd "$0"; mount -t tmpfs -o size=128k none disk; cp -a prefix/. disk; ! "$@" && cp -a disk after'
    result = install(build, scratch / "disk", *unshare, "bash", "-ec", on_disk, scratch)
    assert "No space left" in result.stderr and contents(scratch / "after") == contents(prefix)


def test_a_run_that_was_killed_is_repaired_by_the_next(build, prefix, upgraded):
    assert install(build, prefix, "bash", "-c", 'mv() { command mv "$@"; kill -9 $$; }; export -f mv; exec "$@"', "-",
                   TMPDIR=str(build)).returncode == -9  # fmt: skip
    assert install(build, prefix).returncode == 0 and contents(prefix) == upgraded
