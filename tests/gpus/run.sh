#!/bin/bash
# run.sh GPU COMMAND... runs a command with one GPU, which software plays, under Vulkan's validation.
# The GPU `metal` is a stand-in for Metal, and `installed` is this machine's own, as it is.
# The status is 77 if that GPU is not installed, 98 if the interpreter found a fault, and 99 if validation reported anything.
set -uo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
layers=${GEMCUT_BIN:-$root/build/bin}/../tests/layers
newer=$root/build-vulkan

case ${1:-} in
  debian) prefix=/usr width=256 settings= ;;
  least) prefix=/usr width=256 settings="no_subgroups threads=128 shared=16384" ;;
  dots) prefix=$newer width=256 settings="dot no_matrices" ;;
  wide) prefix=$newer width=512 settings="dot no_matrices" ;;
  matrices) prefix=$newer width=256 settings=dot ;;
  swiftshader) prefix=/usr width=256 settings= ;;
  interpreted-nvidia) prefix=$newer width=256 settings="dot subgroup=32 int8_depth=32 shared=49152" ;;
  interpreted-amd) prefix=$newer width=256 settings="dot subgroup=64 least_subgroup=32 shared=65536" ;;
  interpreted-intel)
    prefix=$newer width=256
    settings="dot vendor=$((0x8086)) subgroup=32 least_subgroup=16 matrix_rows=8 int8_depth=32 shared=65536"
    ;;
  interpreted-plain) prefix=$newer width=256 settings="subgroup=32 no_matrices shared=32768" ;;
  metal)
    [[ -f $layers/libtest_metal.so ]] || exit 77
    GEMCUT_NO_METAL='' LD_PRELOAD=$layers/libtest_metal.so exec "${@:2}"
    ;;
  installed)
    exec env -u VK_ICD_FILENAMES -u VK_DRIVER_FILES -u GEMCUT_NO_METAL "${@:2}"
    ;;
  *)
    echo "usage: tests/gpus/run.sh GPU COMMAND...; docs/test-platforms.md lists the GPUs" >&2
    exit 2
    ;;
esac
enabled=VK_LAYER_KHRONOS_validation:VK_LAYER_GEMCUT_test
if [[ $1 == interpreted-* ]]; then
  [[ -f $layers/libinterpreter_layer.so ]] && grep -qsw avx2 /proc/cpuinfo || exit 77
  enabled+=:VK_LAYER_GEMCUT_interpreter
fi
driver=$prefix/share/vulkan/icd.d/lvp_icd.$(uname -m).json
[[ $1 != swiftshader ]] || driver=/usr/lib/chromium/vk_swiftshader_icd.json
shift

manifest=$prefix/share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json
[[ -f $driver && -f $manifest && -d $layers ]] || exit 77

scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
if [[ $prefix == /usr ]]; then
  cp "$manifest" "$scratch"
  validation=("log_filename = $scratch/report" "debug_action = VK_DBG_LAYER_ACTION_LOG_MSG"
    "enables = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT")
else
  # The manifest names its library alone, and putting that folder on the path would change the command's other libraries.
  sed "s|\"libVkLayer|\"$prefix/lib/libVkLayer|" "$manifest" >"$scratch/validation.json"
  # This version announces a log file on stdout, so it raises SIGTRAP instead. Only Debian's checks shaders' accesses
  # for hazards, since this one takes a buffer that a shader declares and never touches for one.
  validation=("debug_action = VK_DBG_LAYER_ACTION_LOG_MSG,VK_DBG_LAYER_ACTION_BREAK" "validate_sync = true")
fi
printf 'khronos_validation.%s\n' "report_flags = error,warn" "check_shaders_caching = false" "${validation[@]}" \
  >"$scratch/vk_layer_settings.txt"

if grep -qsw adx /proc/cpuinfo && grep -qsw avx2 /proc/cpuinfo && ! grep -qsw avx512f /proc/cpuinfo; then
  export LD_PRELOAD=$layers/libtest_gathers.so
fi
# The newer validation layer needs a newer C++ library than Debian's, and the loader goes on without a layer that fails.
[[ $prefix == /usr ]] || export LD_PRELOAD="${LD_PRELOAD:-} $prefix/lib/libstdc++.so.6"
export MESA_SHADER_CACHE_DIR=$layers/../lavapipe-${prefix##*/}-$width

trap : TERM # The report is still read if a signal to the whole group ends the command.
# Debian's loader stacks layers in the order of their folders, whatever the order of their names.
VK_ICD_FILENAMES=$driver VK_DRIVER_FILES=$driver LP_NATIVE_VECTOR_WIDTH=$width NODEVICE_SELECT=1 \
  VK_LAYER_PATH=$scratch:$layers:$layers/interpreter VK_LAYER_SETTINGS_PATH=$scratch TEST_GPU="$settings ${TEST_GPU:-}" \
  VK_INSTANCE_LAYERS=$enabled "$@"
status=$?
if ((status == 128 + $(kill -l TRAP))); then
  echo "run.sh: Vulkan's validation stopped the command, and said why on stdout" >&2
  exit 99
elif [[ -s $scratch/report ]]; then
  head -c 4000 "$scratch/report" >&2
  exit 99
fi
exit $status
