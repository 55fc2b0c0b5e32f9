#!/bin/bash
# step.sh STEP ARGUMENT...: one step of `run`, which gives it these variables, and adds what it prints to the report.
set -uo pipefail
: "${kit:?}" "${work:?}" "${seconds:?}" "${device?}" "${peer?}"
depth=4096

start() { bash "$work/start" "$@"; }

gemcut() {
  echo "\$ gemcut ${*#"$kit/"}"
  start gemcut "$@"
}

# Runs a step for each line of its input, several at once, since a driver compiles shaders on one thread.
for_each() {
  local processes
  processes=$(nproc)
  xargs -n 1 -P "$((processes < 8 ? processes : 8))" bash "$kit/step.sh" "$@"
}

machine() {
  uname -srm
  if [[ $(uname) == Darwin ]]; then
    sw_vers
    sysctl -n machdep.cpu.brand_string hw.model
  else
    sed -n 's/^PRETTY_NAME="\(.*\)"/\1/p' /etc/os-release
    sed -n '/^model name/{s/.*: //p;q}' /proc/cpuinfo
  fi
  start gemcut devices | tee "$work/devices"
}

self_test() { gemcut devices --self-test; }

kernels() { for_each kernel_test "$1" <"$work/kernels"; }

# One line, and then the first jobs that failed. A job that has no verdict is one that crashed or was stopped.
kernel_test() {
  local schedules=$1 name=$2 ended passed failed verdict=ok
  local jobs=$work/$name.$schedules
  : >"$jobs"
  trap : TERM
  start run-jobs "$kit/cases/$name.gemcut" "$kit/cases/$name.cases" "$jobs" "$schedules" "$device" 2>"$jobs.errors"
  ended=$?
  passed=$(grep -c ': ok$' "$jobs") failed=$(grep -cv ': ok$' "$jobs")
  ((ended == 0 && failed == 0 && passed > 0)) || verdict=FAILED
  ((ended != 143 || failed > 1)) || verdict=STOPPED
  {
    printf '%-7s %s: %d of %d jobs passed\n' "$verdict" "$name" "$passed" "$((passed + failed))"
    { grep -v -m 12 ': ok$' "$jobs"; head -n 12 "$jobs.errors"; } | sed 's/^/        /'
  } >"$jobs.summary"
  cat "$jobs.summary" # In one write, since others run beside it.
  [[ $verdict == ok ]]
}

tiny_models() { for_each tiny_model <"$work/tiny"; }

# NAME.txt has the most that a value may differ from those of NAME.f32, and the verb and flags that compute them.
tiny_model() {
  local stem=$kit/tiny/$1 limit verb flags messages
  read -r limit verb flags <"$stem.txt"
  # shellcheck disable=SC2086
  if ! messages=$(start gemcut "$verb" "$stem.gemcut" $flags --device "$device" --no-tuning -o "$work/$1.npy" 2>&1); then
    printf '%-7s %s: %s\n' FAILED "$1" "$messages"
    return 1
  fi
  floats() { od -A n -v -t f4 -w4; }
  paste <(tail -c "$(wc -c <"$stem.f32")" "$work/$1.npy" | floats) <(floats <"$stem.f32") |
    awk -v name="$1" -v limit="$limit" '
      NF != 2 || /nan|inf/ { ++unusable; next }
      { error = $1 > $2 ? $1 - $2 : $2 - $1; if (error > most) most = error }
      END {
        passed = NR > 0 && !unusable && most <= limit
        printf "%-7s %s: error %.1e, limit %.1e%s\n", passed ? "ok" : "FAILED", name, most, limit,
          unusable ? ", and " unusable " values are not finite" : ""
        exit !passed
      }'
}

# The rest of the time goes to loading the model and to timing whole steps.
tune() {
  gemcut tune "$kit/models/$1.gemcut" --device "$device" --time-limit "$((seconds / 2 + 1))" | tee "$work/$1.tuning"
}

# If no choices were stored, a first use would spend this step's time on tuning.
measure() {
  local flags=(--device "$device" "${@:3}")
  grep -qs '^Made .* choices' "$work/$2.tuning" || flags+=(--no-tuning)
  gemcut "$1" "$kit/models/$2.gemcut" "${flags[@]}"
}

bench() { measure bench "$1" -p 8,512 -n 32 -r 3; }
bench_at_depth() { measure bench "$1" -p 512 -n 32 -d "$depth" -r 2; }
profile() { measure profile "$1" -p 512 -n 16; }

# llama.cpp is given the machine's own libraries, and the kit's only where the machine has none.
bench_peer() {
  local file=$work/peer.gguf flags
  rm -f "$file"
  start gemcut-random-gguf "$kit/models/$1.gguf" "$file" || return
  for flags in "-p 8,512 -n 32 -r 3 -fa 1,0" "-p 512 -n 32 -d $depth -r 2 -fa 1"; do
    echo "\$ llama-bench -m $1.gguf -ngl 999 $flags"
    # shellcheck disable=SC2086
    LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$work/lacked "$peer" -m "$file" -ngl 999 $flags || return
  done
  rm "$file"
}

# From the most threads down, so that the quickest are done if time runs out.
cpu_scaling() {
  local most threads counts
  most=$(nproc)
  counts=$(for ((threads = 1; threads < most; threads *= 2)); do echo ",$threads"; done | tac | tr -d '\n')
  gemcut bench "$kit/models/gemma3-1b-cpu.gemcut" -t "$most$counts" -p 64 -n 16 -r 1
}

"$@"
