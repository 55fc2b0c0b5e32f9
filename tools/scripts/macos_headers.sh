#!/bin/bash
# Fills a folder with what a compiler needs to parse gemcut for a Mac: macOS's C headers and libc++, from Zig's wheel, and
# the libraries at about Homebrew's versions, from conda-forge. It installs nothing.
set -euo pipefail
cd "$(dirname "$0")/../.."

zig=ziglang==0.17.1
libraries=(
  libabseil=20260526 cli11=2.7 flatbuffers=25.12 nlohmann_json=3.12 gtest=1.17 gmock=1.17 eigen=5.0 cpp-httplib=0.43
  libcurl openssl libmicrohttpd libedit pcre2 libutf8proc xxhash zstd libvulkan-headers
  libjpeg-turbo libpng libwebp-base libflac mpg123 libvorbis opusfile soxr
)

fail() {
  echo "macos_headers: $*" >&2
  exit 1
}

root=$(realpath -m "${1:?usage: tools/scripts/macos_headers.sh FOLDER}")
[[ $(cat "$root/packages" 2>/dev/null) != "$zig ${libraries[*]}" ]] || exit 0
rm -rf "$root"/{packages,libraries,ziglang}
wheels=$(mktemp -d)
trap 'rm -r "$wheels"' EXIT

micromamba create --yes --quiet --prefix "$root/libraries" --override-channels --channel conda-forge "${libraries[@]}" ||
  fail "micromamba failed; check the network and the free disk space"
ln -s /usr/include/volk.{c,h} "$root/libraries/include" # conda-forge's volk is another library.
.venv/bin/python -m pip download --quiet --disable-pip-version-check --no-deps --dest "$wheels" "$zig" ||
  fail "pip failed; check the network and the free disk space"
.venv/bin/python - "$wheels"/*.whl "$root" <<'END'
import sys, zipfile
folders = tuple(f"ziglang/lib/{name}/" for name in ("libcxx/include", "libcxxabi/include", "libc/include/any-darwin-any"))
with zipfile.ZipFile(sys.argv[1]) as wheel:
    wheel.extractall(sys.argv[2], [name for name in wheel.namelist() if name.startswith(folders)])
END
echo "$zig ${libraries[*]}" >"$root/packages"
