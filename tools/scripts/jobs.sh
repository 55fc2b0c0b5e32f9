#!/bin/bash
# Prints how many compilers to run at once: one for each core, as far as each has 1.5 GiB of memory.
set -euo pipefail

jobs=$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)

limit_to_bytes() {
  [[ $1 =~ ^[0-9]+$ ]] || return 0
  local fit=$(($1 / (1536 << 20)))
  ((fit >= jobs)) || jobs=$((fit > 0 ? fit : 1))
}

if [[ -r /proc/meminfo ]]; then
  limit_to_bytes $(($(awk '/^MemAvailable:/ { print $2 }' /proc/meminfo) * 1024))
fi
# A container's limit does not show in /proc/meminfo.
for file in /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes; do
  [[ ! -r $file ]] || limit_to_bytes "$(<"$file")"
done
echo "$jobs"
