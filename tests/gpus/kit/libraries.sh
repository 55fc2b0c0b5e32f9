# shellcheck shell=bash disable=SC2154
# Chooses the libraries that the kit's programs start with. The machine's driver is loaded into the same process, and
# may need newer ones than the kit has, so the machine's own are used wherever they will do.
#
# lib/own has those that no driver uses, lib/spare those that one may, and lib/libc the C library.

# $work/start PROGRAM ARGUMENT... runs a program of bin after these words.
write_start() {
  # shellcheck disable=SC2016
  printf '#!/bin/bash\nexec %s%q/"$1" "${@:2}"\n' "$(printf '%q ' "$@")" "$kit/bin" >"$work/start"
  LD_BIND_NOW=1 bash "$work/start" gemcut --version
}

machine_has() {
  LD_PRELOAD=$1 LD_TRACE_LOADED_OBJECTS=1 "$kit/bin/gemcut" 2>/dev/null | grep -F "$1 => /" >/dev/null
}

choose_libraries() {
  local library lacked=() theirs=${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  mkdir "$work/lacked"
  if [[ ! -d $kit/lib ]]; then # It was built on this machine.
    write_start env
    return
  fi
  for library in "$kit"/lib/spare/*; do
    machine_has "${library##*/}" && continue
    ln -s "$library" "$work/lacked"
    lacked+=("${library##*/}")
  done
  echo "Libraries that this machine lacks, and the kit supplies: ${lacked[*]:-none}"
  write_start env "LD_LIBRARY_PATH=$kit/lib/own:$work/lacked$theirs" && return
  echo "This machine's libraries are older than the kit's, so those take their place, with the C library."
  write_start "$kit"/lib/libc/ld-linux* --library-path "$kit/lib/own:$kit/lib/spare:$kit/lib/libc$theirs"
}
