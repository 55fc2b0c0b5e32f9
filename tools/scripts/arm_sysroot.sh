#!/bin/bash
# Unpacks Debian's arm64 libraries into a folder, for clang to build against and for QEMU to run with. It installs
# nothing: multiarch would upgrade this machine's own libraries to match.
set -euo pipefail

packages=(
  libc6-dev libstdc++-12-dev libabsl-dev libcli11-dev nlohmann-json3-dev libflatbuffers-dev libxxhash-dev
  libpcre2-dev libutf8proc-dev libedit-dev libcurl4-openssl-dev libssl-dev libvulkan-dev libvulkan-volk-dev
  libmicrohttpd-dev libzstd-dev
  libjpeg-dev libpng-dev libwebp-dev libflac-dev libmpg123-dev libogg-dev libvorbis-dev libopusfile-dev libsoxr-dev
)

# shellcheck source=tools/scripts/debian_packages.sh
source "$(dirname "$0")/debian_packages.sh"

echo "arm_sysroot: downloading arm64 libraries into $root" >&2
apt+=(-o APT::Architecture=arm64 -o APT::Architectures=arm64)
# One unreachable source fails the update, although the others may have all that is needed.
"${apt[@]}" update || true
"${apt[@]}" install -y --download-only --no-install-recommends "${packages[@]}" ||
  fail "apt-get failed; check the network, and that apt's sources have Debian 12 for arm64"
unpack_downloads

# An absolute link would lead out of the folder.
find "$root" -lname '/*' -print0 | while IFS= read -r -d '' link; do
  ln -sfnr "$root$(readlink "$link")" "$link"
done
mark_complete
