#!/bin/bash
# Unpacks the Vulkan drivers of Debian 13's backports, and their shims for absent GPUs, into a folder. It installs
# nothing: they need a newer C library, which comes with them.
set -euo pipefail

packages=(mesa-vulkan-drivers mesa-drm-shim)

fail() {
  echo "mesa_drivers: $*" >&2
  exit 1
}

(($# == 1)) || fail "usage: tools/mesa_drivers.sh FOLDER"
root=$(realpath -m "$1")
[[ $(cat "$root/packages" 2>/dev/null) != "${packages[*]}" ]] || exit 0

# shellcheck disable=SC2016 # apt expands it.
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' 2>/dev/null | sort -u | head -n 1) || true
[[ -n $mirror && $(uname -m) == x86_64 ]] || fail "this needs Debian on x86-64, after apt-get update"

echo "mesa_drivers: downloading Mesa into $root" >&2
state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
mkdir -p "$root" "$state"/{lists,archives}/partial
touch "$state/status"
for suite in trixie trixie-backports; do
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
done >"$state/sources.list"
apt=(
  apt-get -qq -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=- -o APT::Sandbox::User="$(id -un)"
  -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state" -o Debug::NoLocking=true
)
{ "${apt[@]}" update && "${apt[@]}" install -y -t trixie-backports --download-only --no-install-recommends "${packages[@]}"; } ||
  fail "apt-get failed; check the network, and that Debian's mirror has trixie-backports"
for archive in "$state"/archives/*.deb; do dpkg-deb --extract "$archive" "$root"; done
echo "${packages[*]}" >"$root/packages"
