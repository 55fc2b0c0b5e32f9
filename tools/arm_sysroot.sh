#!/bin/bash
# Unpacks Debian's arm64 libraries into a folder, for clang to build against and for QEMU to run with. It installs
# nothing: multiarch would upgrade this machine's own libraries to match.
set -euo pipefail

packages=(
  libc6-dev libstdc++-12-dev libabsl-dev libcli11-dev nlohmann-json3-dev libflatbuffers-dev libxxhash-dev
  libpcre2-dev libutf8proc-dev libedit-dev libcurl4-openssl-dev libssl-dev libvulkan-dev libvulkan-volk-dev
  libmicrohttpd-dev libzstd-dev
)

fail() {
  echo "arm_sysroot: $*" >&2
  exit 1
}

(($# == 1)) || fail "usage: tools/arm_sysroot.sh FOLDER"
root=$(realpath -m "$1")
[[ $(cat "$root/packages" 2>/dev/null) != "${packages[*]}" ]] || exit 0

echo "arm_sysroot: downloading arm64 libraries into $root" >&2
state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
mkdir -p "$root" "$state"/{lists,archives}/partial
touch "$state/status"
apt=(
  apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
  -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state" -o Debug::NoLocking=true
)
# One unreachable source fails the update, although the others may have all that is needed.
"${apt[@]}" update || true
"${apt[@]}" install -y --download-only --no-install-recommends "${packages[@]}" ||
  fail "apt-get failed; check the network, and that apt's sources have Debian 12 for arm64"
for archive in "$state"/archives/*.deb; do dpkg-deb --extract "$archive" "$root"; done

# An absolute link would lead out of the folder.
find "$root" -lname '/*' -print0 | while IFS= read -r -d '' link; do
  ln -sfnr "$root$(readlink "$link")" "$link"
done
echo "${packages[*]}" >"$root/packages"
