"""A minimal Debian, in which neither the checkout nor its build folder can be seen."""

import functools
import os
import platform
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


def this_suite():
    return platform.freedesktop_os_release().get("VERSION_CODENAME")


@functools.cache
def bootstrapped(folder, suite):
    if os.geteuid() != 0:
        pytest.skip("only root can make a Debian root")
    root = folder / suite
    shell(f"debootstrap --variant=minbase {suite} '{root}' >/dev/null")
    settings = ["etc/apt/apt.conf.d", "etc/ssl/certs", "usr/local/share/ca-certificates"]
    if suite == this_suite():
        (root / "etc/apt/sources.list").unlink()
        settings.append("etc/apt")
    for name in filter(lambda name: Path("/", name).is_dir(), settings):
        shutil.copytree(Path("/", name), root / name, dirs_exist_ok=True, ignore_dangling_symlinks=True)
    shutil.copy("/etc/hosts", root / "etc")
    return root


class MinimalDebian:
    """A fresh copy at `root`, of one that is made once in `shared`. Its commands start in a copy of `work`.

    It is of this machine's release, which the packages were built for, unless `suite` names another.
    """

    def __init__(self, shared, root, work, suite=None):
        subprocess.run(["cp", "-a", bootstrapped(shared, suite or this_suite()), root], check=True)
        shutil.copytree(work, root / "work")
        # The mounts exist only in this namespace, so removing the root cannot reach them.
        enter = 'mount --rbind /dev "$0/dev"; mount --rbind /sys "$0/sys"; exec unshare --root="$0" "$@"'
        self.prefix = ["unshare", "--mount", "sh", "-ec", enter, root, "--pid", "--fork", "--mount-proc", "--wd=/work"]
        self.run("apt-get update -qq || true")

    def run(self, command, offline=False):
        return shell(command, *self.prefix, *(["--net"] if offline else []))
