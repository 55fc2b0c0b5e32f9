#!/bin/bash
# Gathers what the build for Windows takes from others into a folder: the sources of Debian's libraries, in include/ the
# libraries that are only headers, and in licenses/ the terms of all that ships. It installs nothing.
set -euo pipefail

codecs=(flac libjpeg-turbo libogg libpng1.6 libsoxr libvorbis libwebp mpg123 opus opusfile zlib)
packages=(abseil libmicrohttpd libzstd pcre2 utf8proc xxhash googletest "${codecs[@]}")

# shellcheck source=tools/scripts/debian_packages.sh
source "$(dirname "$0")/debian_packages.sh"

echo "windows_sources: downloading the libraries' sources into $root" >&2
mkdir -p "$state/sources" "$root"/{include/bits,licenses}
# shellcheck disable=SC2016 # These are apt's variables.
apt-get indextargets --no-release-info --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Created-By: Packages' |
  grep -E ' bookworm(-security|-updates)? ' | sort -u >"$state/sources/debian.list" ||
  fail "apt's sources lack Debian 12; add it to them"
apt+=(-o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$state/sources")
"${apt[@]}" update || fail "apt-get update failed; check the network"

cd "$state"
for package in "${packages[@]}"; do
  if ! "${apt[@]}" source --download-only "$package" 2>errors; then
    echo "windows_sources: warning: the mirror lacks the newest $package, so this build has that of Debian's last" \
      "point release, without later security fixes: $(head -1 errors)" >&2
    rm -f "$package"_*.dsc
    "${apt[@]}" source --download-only "$package/bookworm" || fail "apt-get failed; check the network"
  fi
  rm -rf "${root:?}/$package"
  dpkg-source -q --no-copy --extract "$package"_*.dsc "$root/$package" 2>errors || fail "$(cat errors)"
  [[ $package == googletest ]] || cp "$root/$package/debian/copyright" "$root/licenses/$package.txt"
done

ln -sf /usr/include/{CLI,flatbuffers,nlohmann,vk_video,vulkan,volk.c,volk.h} "$root/include"
for package in libcli11-dev libflatbuffers-dev nlohmann-json3-dev libvulkan-dev libvulkan-volk-dev mingw-w64-common \
  gcc-mingw-w64-base; do
  cp "/usr/share/doc/$package/copyright" "$root/licenses/${package%-dev}.txt"
done
cp "$root/libmicrohttpd/doc/ecos.texi" "$root/licenses/eCos.txt"
for license in Apache-2.0 GPL-2 GPL-3 LGPL-2.1; do cp "/usr/share/common-licenses/$license" "$root/licenses/$license.txt"; done

# GCC 12.2's std::filesystem::path writes UTF-8, but reads a string in the C locale's code page (its bug 95048).
library=/usr/lib/gcc/x86_64-w64-mingw32/12-posix/include/c++
sed 's/struct _UCvt : std::codecvt<wchar_t, char, std::mbstate_t>/struct _Utf8Cvt : std::codecvt_utf8_utf16<wchar_t>/' \
  "$library/bits/fs_path.h" >"$root/include/bits/fs_path.h"
mark_complete
