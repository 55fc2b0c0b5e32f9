#!/bin/bash
# For a Linux whose packages set-up cannot install: names all that the build needs and cannot find, and then fails.
# With `python`, it also looks for what the tests need. It looks where CMake does.
set -euo pipefail

llvm=$("$(dirname "$0")/llvm_prefix.sh")
IFS=: read -ra prefixes <<<"$llvm:${CMAKE_PREFIX_PATH:-}:/usr/local:/usr"
missing=()

lacks() { missing+=("$(printf '  %-34s %s' "$1" "$2")"); }

# is_under FILE PREFIX...
is_under() {
  local prefix lib
  for prefix in "${@:2}"; do
    for lib in lib lib64 "lib/$(uname -m)-linux-gnu" share; do
      [[ ! $prefix || ! -e $prefix/${1/#lib\//$lib/} ]] || return 0
    done
  done
  return 1
}

program() { command -v "$2" >/dev/null || lacks "$1" "bin/$2"; }
of_llvm() { is_under "$2" "$llvm" || lacks "$1" "$llvm/$2"; }
library() { is_under "$2" "${prefixes[@]}" || lacks "$1" "$2"; }

program "CMake 3.25 or later" cmake
program Ninja ninja
program ccache ccache
program pkgconf pkg-config
of_llvm "Clang 22" bin/clang++
of_llvm "LLVM 22" lib/cmake/llvm/LLVMConfig.cmake
of_llvm "LLVM 22's tools for tests" bin/FileCheck
of_llvm "MLIR 22" lib/cmake/mlir/MLIRConfig.cmake
of_llvm "LLD 22" bin/ld.lld
of_llvm "LLD 22's libraries" lib/cmake/lld/LLDConfig.cmake
[[ -e $llvm/bin/lit ]] || program "lit (also on PyPI)" lit
program "FlatBuffers' compiler" flatc
library FlatBuffers include/flatbuffers/flatbuffers.h
library Abseil lib/cmake/absl/abslConfig.cmake
library CLI11 include/CLI/CLI.hpp
library "nlohmann's JSON" include/nlohmann/json.hpp
library Eigen include/eigen3/Eigen/Core
library "Vulkan's headers" include/vulkan/vulkan_core.h
library "volk, the Vulkan meta-loader" include/volk.c
library zlib include/zlib.h
library Zstandard lib/pkgconfig/libzstd.pc
library xxHash lib/pkgconfig/libxxhash.pc
library PCRE2 lib/pkgconfig/libpcre2-8.pc
library utf8proc lib/pkgconfig/libutf8proc.pc
library libedit lib/pkgconfig/libedit.pc
library libcurl lib/pkgconfig/libcurl.pc
library OpenSSL lib/pkgconfig/libcrypto.pc
library libmicrohttpd lib/pkgconfig/libmicrohttpd.pc
library libjpeg-turbo lib/pkgconfig/libjpeg.pc
library libpng lib/pkgconfig/libpng16.pc
library libwebp lib/pkgconfig/libwebpdemux.pc
library FLAC lib/pkgconfig/flac.pc
library mpg123 lib/pkgconfig/libmpg123.pc
library libogg lib/pkgconfig/ogg.pc
library libvorbis lib/pkgconfig/vorbisfile.pc
library opusfile lib/pkgconfig/opusfile.pc
library soxr lib/pkgconfig/soxr.pc
library GoogleTest include/gtest/gtest.h
library GoogleMock include/gmock/gmock.h
library cpp-httplib include/httplib.h
if [[ ${1:-} == python ]]; then
  program curl curl
  program "A C compiler, such as GCC" cc
  python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
    lacks "Python 3.11 or later, with venv" bin/python3
fi

((${#missing[@]})) || exit 0
cat >&2 <<END
setup: install these, with their development files, and run make again:
$(printf '%s\n' "${missing[@]}")
\`dnf provides '*/FILE'\`, \`zypper search -f FILE\` or \`pacman -F FILE\` names the package that has a file.
If LLVM 22 is in another folder, set LLVM_PREFIX to it, and CMAKE_PREFIX_PATH to those of other libraries.
END
exit 1
