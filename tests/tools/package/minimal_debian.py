"""A minimal Debian, in which neither the checkout nor its build folder can be seen."""

import functools
import os
import shutil
import subprocess
from pathlib import Path

import pytest

APT = "apt-get install -y -qq --no-install-recommends"


def shell(command, *prefix, **options):
    environment = os.environ | {"PATH": "/usr/sbin:/usr/bin", "DEBIAN_FRONTEND": "noninteractive"}
    words = [*prefix, "bash", "-ec", command]
    return subprocess.run(
        words, env=environment, input="", stdout=subprocess.PIPE, text=True, check=True, **options
    ).stdout


@functools.cache
def bootstrapped(folder):
    if os.geteuid() != 0:
        pytest.skip("only root can make a Debian root")
    root = folder / "debian"
    shell(f"debootstrap --variant=minbase bookworm '{root}' >/dev/null")
    (root / "etc/apt/sources.list").unlink()
    for name in ("etc/apt", "etc/ssl/certs"):
        shutil.copytree(Path("/", name), root / name, dirs_exist_ok=True, ignore_dangling_symlinks=True)
    shutil.copy("/etc/hosts", root / "etc")
    return root


class MinimalDebian:
    """A fresh copy at `root`, of one that is made once in `shared`. Its commands start in a copy of `work`."""

    def __init__(self, shared, root, work):
        subprocess.run(["cp", "-a", bootstrapped(shared), root], check=True)
        shutil.copytree(work, root / "work")
        self.prefix = ["unshare", "--mount", "--pid", "--fork", "--mount-proc", f"--root={root}", "--wd=/work"]
        self.run("apt-get update -qq || true")

    def run(self, command, offline=False):
        return shell(command, *self.prefix, *(["--net"] if offline else []))
