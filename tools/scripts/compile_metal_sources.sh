#!/bin/bash
# compile_metal_sources.sh FOLDER: on a Mac, gives Apple's compiler the shaders of every tiny checkpoint, in each profile,
# weight type and KV type.
set -euo pipefail
cd "$(dirname "$0")/../.."
folder=${1:?usage: tools/scripts/compile_metal_sources.sh FOLDER}
mkdir -p "$folder"

number=0
dump() {
  number=$((number + 1))
  build/bin/gemcut-compile "$@" --device metal -o "$folder/model.gemcut" --dump-ir "$folder/$number"
}

for config in tests/fixtures/*/*/config.json; do
  model=${config%/*}
  case $model in
    *_assistant) dump "${model%_assistant}" --draft "$model" ;;
    *) dump "$model" && dump "$model" --profile precise ;;
  esac
done
dump tests/fixtures/models/gemma4_moe --quantize q4_0 --kv int8
dump tests/fixtures/models/gemma4_e2b --quantize q8_0 --kv fp8

# Many are the same.
find "$folder" -name '*.metal' -exec shasum {} + | sort -u -k 1,1 | cut -c 43- | tr '\n' '\0' |
  xargs -0 -n 1 -P 3 xcrun -sdk macosx metal -std=metal3.0 -fno-fast-math -c -o /dev/null
