#!/bin/bash
# install.sh BUILD PREFIX installs all of a build, under $DESTDIR if that is set, or else changes nothing.
# Every file is first copied beside its place under a hidden name. Only then are they all renamed, which needs no space.
set -euo pipefail
umask 022

build=${1:?usage: tools/package/install.sh BUILD PREFIX}
prefix=${2:?give a PREFIX to install into}
[[ $prefix != \~/* ]] || prefix=$HOME${prefix#\~}
[[ $prefix == /* ]] || prefix=$PWD/$prefix
root=${DESTDIR:-}$prefix

stage='' is_done=false
new_folders=() places=() swapped=()

hidden() { echo "${1%/*}/.${1##*/}.gemcut-$2"; }
exists() { [[ -e $1 || -L $1 ]]; }
ignore_signals() { trap '' HUP INT QUIT PIPE TERM; }

make_folder() {
  [[ ! -d $1 ]] || return 0
  make_folder "$(dirname "$1")"
  new_folders+=("$1")
  [[ -d $1 ]] || mkdir "$1"
}

finish() {
  local status=$? i place outcome="nothing in $root was changed"
  ignore_signals
  set +e
  for ((i = 0; i < ${#swapped[@]}; ++i)); do
    place=${swapped[i]}
    if $is_done; then
      rm -f "$(hidden "$place" old)"
    elif exists "$(hidden "$place" old)"; then
      mv -f "$(hidden "$place" old)" "$place" || outcome="$place could not be put back from $(hidden "$place" old)"
    elif ! exists "$(hidden "$place" new)"; then
      rm -f "$place"
    fi
  done
  [[ ! $stage ]] || rm -rf "$stage"
  if $is_done; then
    echo "install: gemcut is in $root"
    exit 0
  fi
  for ((i = 0; i < ${#places[@]}; ++i)); do rm -f "$(hidden "${places[i]}" new)" 2>/dev/null; done
  for ((i = ${#new_folders[@]} - 1; i >= 0; --i)); do rmdir "${new_folders[i]}" 2>/dev/null; done
  if ((status > 128)); then
    echo "install: interrupted, and $outcome" >&2
  else
    echo "install: failed, and $outcome; free some space, use sudo, or give another PREFIX" >&2
  fi
  exit "$status"
}
trap finish EXIT
trap 'ignore_signals; exit 130' HUP INT QUIT PIPE TERM

stage=$(mktemp -d)
DESTDIR='' cmake --install "$build" --strip --prefix "$stage/files" >/dev/null
(cd "$stage/files" && find . ! -type d) | cut -c 3- | sort >"$stage/list"

while IFS= read -r file; do
  place=$root/$file
  if [[ -d $place ]]; then
    echo "install: $place is a folder, where a file belongs" >&2
    exit 1
  fi
  make_folder "${place%/*}"
  places+=("$place")
  rm -f "$(hidden "$place" new)" "$(hidden "$place" old)"  # What a run that was killed left.
  cp -pPR "$stage/files/$file" "$(hidden "$place" new)"
  echo "$prefix/$file"
done <"$stage/list" >"$build/install_manifest.txt"

ignore_signals
for place in "${places[@]}"; do
  swapped+=("$place")
  ! exists "$place" || mv -f "$place" "$(hidden "$place" old)"
  mv -f "$(hidden "$place" new)" "$place"
done
is_done=true
