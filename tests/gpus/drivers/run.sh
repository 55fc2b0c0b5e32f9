#!/bin/bash
# run.sh CHIP FOLDER PROGRAM ARGUMENT... runs a program on Mesa's driver for a chip that is not there. Its shaders are
# compiled and never executed. FOLDER gets what statistics_layer.cc writes. The status is 77 if Mesa is not unpacked.
set -euo pipefail
root=$(cd "$(dirname "$0")/../../.." && pwd)
built=${GEMCUT_BIN:-$root/build/bin}/../tests/drivers
mesa=$root/build-drivers
libraries=$mesa/usr/lib/x86_64-linux-gnu

case ${1:-} in
  rdna2) driver=radeon shim=amdgpu setting=(AMDGPU_GPU_ID=navi21) ;;
  rdna3) driver=radeon shim=amdgpu setting=(AMDGPU_GPU_ID=navi31) ;;
  rdna4) driver=radeon shim=amdgpu setting=(AMDGPU_GPU_ID=gfx1201) ;;
  renoir) driver=radeon shim=amdgpu setting=(AMDGPU_GPU_ID=renoir) ;;
  ampere) driver=nouveau shim=nouveau setting=(NOUVEAU_CHIPSET=172 NVK_I_WANT_A_BROKEN_VULKAN_DRIVER=1) ;;
  iris-xe) driver=intel setting=(INTEL_SHIM_DEVICE=9a49) ;;
  b580) driver=intel setting=(INTEL_SHIM_DEVICE=e20b) ;;
  m1 | m1-metal) driver=asahi shim=asahi setting=() ;;
  adreno) driver=freedreno shim=freedreno setting=(FD_GPU_ID=740) ;;
  *)
    echo "usage: tests/gpus/drivers/run.sh rdna2|rdna3|rdna4|renoir|ampere|iris-xe|b580|m1|m1-metal|adreno FOLDER PROGRAM..." >&2
    exit 2
    ;;
esac
[[ $driver == intel ]] && preload=$built/libintel_shim.so || preload=$libraries/lib${shim}_noop_drm_shim.so
[[ -f $mesa/packages && -f $preload ]] || exit 77

# A cache of its own keeps what is learnt of this chip out of the user's.
exec env "${setting[@]}" XDG_CACHE_HOME="$2/cache" STATISTICS_FOLDER="$2" MESA_SHADER_CACHE_DISABLE=true NODEVICE_SELECT=1 \
  GEMCUT_NO_TUNING=1 \
  VK_DRIVER_FILES="$mesa/usr/share/vulkan/icd.d/${driver}_icd.json" \
  VK_LAYER_PATH="$built" VK_INSTANCE_LAYERS=VK_LAYER_GEMCUT_statistics \
  "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries:/usr/lib/x86_64-linux-gnu" --preload "$preload" "${@:3}"
