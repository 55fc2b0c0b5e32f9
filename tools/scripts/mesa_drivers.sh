#!/bin/bash
# Unpacks the Vulkan drivers of Debian 13's backports, and their shims for absent GPUs, into a folder. It installs
# nothing: they need a newer C library, which comes with them.
set -euo pipefail

packages=(mesa-vulkan-drivers mesa-drm-shim)

# shellcheck source=tools/scripts/debian_packages.sh
source "$(dirname "$0")/debian_packages.sh"

# shellcheck disable=SC2016 # apt expands it.
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' 2>/dev/null | sort -u | head -n 1) || true
[[ -n $mirror && $(uname -m) == x86_64 ]] || fail "this needs Debian on x86-64, after apt-get update"

echo "mesa_drivers: downloading Mesa into $root" >&2
for suite in trixie trixie-backports; do
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
done >"$state/sources.list"
apt+=(-o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=-)
{ "${apt[@]}" update && "${apt[@]}" install -y -t trixie-backports --download-only --no-install-recommends "${packages[@]}"; } ||
  fail "apt-get failed; check the network, and that Debian's mirror has trixie-backports"
unpack_downloads
mark_complete
