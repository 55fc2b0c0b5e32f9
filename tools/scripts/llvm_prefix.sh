#!/bin/bash
# Prints the folder of the LLVM 22 that a build for Linux uses, whose bin has clang. It need not exist yet.
set -euo pipefail

if [[ -n ${LLVM_PREFIX:-} ]]; then
  echo "$LLVM_PREFIX"
  exit
fi
if [[ ! -f /etc/debian_version ]]; then
  for program in llvm-config-22 llvm-config; do
    [[ $("$program" --version 2>/dev/null) != 22.* ]] || exec "$program" --prefix
  done
fi
echo /usr/lib/llvm-22
