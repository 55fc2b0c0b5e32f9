# shellcheck shell=bash
# For scripts that unpack Debian's packages into a folder without installing them. Source it with the script's arguments
# and `packages` set. It ends the script if the folder has those packages, and otherwise gives `root`, the folder, and
# `apt`, an apt-get that keeps its state in `state`, apart from this machine's.
# shellcheck disable=SC2034,SC2154 # The sourcing script uses `apt`, and sets `packages`.

name=$(basename "$0" .sh)

fail() {
  echo "$name: $*" >&2
  exit 1
}

unpack_downloads() {
  for archive in "$state"/archives/*.deb; do dpkg-deb --extract "$archive" "$root"; done
}

mark_complete() {
  echo "${packages[*]}" >"$root/packages"
}

(($# == 1)) || fail "usage: tools/scripts/$name.sh FOLDER"
root=$(realpath -m "$1")
[[ $(cat "$root/packages" 2>/dev/null) != "${packages[*]}" ]] || exit 0

state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
mkdir -p "$root" "$state"/{lists,archives}/partial
touch "$state/status"
apt=(
  apt-get -qq -o APT::Sandbox::User="$(id -un)" -o Debug::NoLocking=true
  -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state"
)
