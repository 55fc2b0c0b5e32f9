#!/bin/bash
# `check JOBS` runs every linter, and fails if any did. `format` rewrites the sources. Make prepares what both need.
set -uo pipefail
cd "$(dirname "$0")/../.." || exit

folders=(ir frontend models passes backends runtime tools tests)
mapfile -t cpp < <(find "${folders[@]}" -name '*.cc' -o -name '*.c' -o -name '*.cpp' -o -name '*.h' | sort)
failed=()

run() {
  local name=$1
  shift
  echo "lint: $name"
  "$@" || failed+=("$name")
}

# Modules are named for their file alone, and two folders may use one name, so each folder is checked apart.
check_types() {
  local folder status=0
  while read -r folder; do
    .venv/bin/mypy --no-error-summary "$folder"/*.py || status=1
  done < <(find runtime tools tests/fixtures tests/gpus/drivers -name '*.py' -exec dirname {} + | sort -u)
  return $status
}

check_go() {
  local module status=0
  ! gofmt -l "${folders[@]}" | grep . || status=1
  while read -r module; do
    (cd "${module%/*}" && GOCACHE=$OLDPWD/.cache/go PKG_CONFIG_PATH=$OLDPWD/build/lib/pkgconfig go vet) || status=1
  done < <(find "${folders[@]}" -name go.mod)
  return $status
}

prepare_for_macos() {
  tools/scripts/macos_headers.sh build/macos && .venv/bin/python tools/scripts/macos_commands.py build build/macos
}

# Most files are checked together with the rest of their target, as the build compiles them. They are parsed for a Mac,
# since the build has already compiled them for Linux, and so one parse also gives a Mac's errors and warnings.
check_cpp() {
  local commands=build/macos
  if [[ $preparing ]]; then
    wait "$preparing" || return
  else
    echo "lint: there is no micromamba, so nothing is checked for macOS; see docs/development.md" >&2
    commands=build
  fi
  sed -n -E 's/^ *"file": "(.*\.cc|.*_cxx\.cxx)",?$/\1/p' $commands/compile_commands.json | awk '!seen[$0]++' |
    xargs -d '\n' -P "$1" -n 1 clang-tidy-22 --load=build/tidy_scope.so --quiet --checks='clang-diagnostic-*' -p $commands
}

case ${1:-} in
  check)
    preparing=''
    if command -v micromamba >/dev/null; then
      prepare_for_macos & # The linters before clang-tidy use one core.
      preparing=$!
    fi
    run clang-format clang-format-22 --dry-run --Werror "${cpp[@]}"
    run includes .venv/bin/python tools/scripts/check_includes.py
    run "op reference" .venv/bin/python tools/scripts/op_reference.py --check
    run shellcheck shellcheck .ci/run tools/{,scripts/,package/}*.sh tests/gpus/kit/{run,*.sh} tests/gpus/drivers/*.sh tools/package/completions/*.bash
    run ruff .venv/bin/ruff check --quiet
    run "ruff format" .venv/bin/ruff format --quiet --diff
    run mypy check_types
    run "gofmt and go vet" check_go
    run "clang-tidy's plugin" clang++-22 -shared -fPIC -isystem /usr/lib/llvm-22/include tools/scripts/tidy_scope.cpp -o build/tidy_scope.so
    run clang-tidy check_cpp "${2:-1}"
    run "clang-tidy for Windows" clang-tidy-22 --quiet -p build-windows/quick \
      build-windows/quick/tests/windows/CMakeFiles/windows_only.dir/Unity/unity_0_cxx.cxx
    ;;
  format)
    run clang-format clang-format-22 -i "${cpp[@]}"
    run "op reference" .venv/bin/python tools/scripts/op_reference.py
    run gofmt gofmt -w "${folders[@]}"
    run "ruff imports" .venv/bin/ruff check --quiet --select I --fix
    run "ruff format" .venv/bin/ruff format --quiet
    ;;
  *)
    echo "usage: tools/scripts/lint.sh check [JOBS] | format" >&2
    exit 2
    ;;
esac

if ((${#failed[@]})); then
  printf 'lint: %s failed\n' "${failed[@]}" >&2
  exit 1
fi
