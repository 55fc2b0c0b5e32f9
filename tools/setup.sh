#!/bin/bash
# Installs whatever one kind of work needs and this machine lacks: Debian's or Homebrew's packages, and Python ones into .venv.
# On another Linux, or with $LLVM_PREFIX set, it names the system's packages that are missing, and installs none of those.
set -euo pipefail
cd "$(dirname "$0")/.."

debian=(
  cmake ninja-build ccache pkgconf clang-22 lld-22
  # The CMake files of LLVM, MLIR and LLD refuse to load unless all the tools and libraries that they name exist.
  llvm-22-dev llvm-22-tools libmlir-22-dev mlir-22-tools liblld-22-dev clang-tools-22 zlib1g-dev libzstd-dev
  libabsl-dev libcli11-dev nlohmann-json3-dev libflatbuffers-dev flatbuffers-compiler libxxhash-dev
  libpcre2-dev libutf8proc-dev libedit-dev libvulkan-dev libvulkan-volk-dev
  libcurl4-openssl-dev libssl-dev libmicrohttpd-dev libeigen3-dev ca-certificates
  libjpeg-dev libpng-dev libwebp-dev libflac-dev libmpg123-dev libogg-dev libvorbis-dev libopusfile-dev libsoxr-dev
  libgtest-dev libgmock-dev libcpp-httplib-dev
)
debian_for_tests=(python3-venv curl gcc)
debian_for_test_gpus=(libdrm-dev libspirv-cross-c-shared-dev)
debian_for_all_tests=("${debian_for_test_gpus[@]}" qemu-user mesa-vulkan-drivers vulkan-validationlayers chromium golang-go zsh fish)
homebrew=(
  cmake ninja ccache pkgconf llvm@22 lld@22 lit abseil cli11 nlohmann-json flatbuffers xxhash pcre2 utf8proc libedit
  vulkan-headers vulkan-volk curl openssl@3 libmicrohttpd googletest cpp-httplib zstd eigen
  jpeg-turbo libpng webp flac mpg123 libogg libvorbis opusfile libsoxr
)
python=()
python_for_tests=(pytest==9.2.0 pytest-xdist==3.9.0 numpy==2.4.6 gguf==0.19.0 safetensors==0.8.0 openai==3.76.1
  jsonschema==4.26.0 prometheus-client==0.27.0 huggingface_hub==2.8.0 pillow==13.0.0 anthropic==2.25.0 ollama==0.6.5)
python_for_all_tests=(playwright==1.66.1 'ray[serve]==2.61.0')
python_oracles=(torch==2.16.0 transformers==5.27.1 sentencepiece compressed-tensors==0.21.0 nvidia-modelopt==0.49.0
  'lm-eval[api]==0.4.13' accelerate==1.16.0 peft==0.22.0)

fail() {
  echo "setup: $*" >&2
  exit 1
}

install_debian_packages() {
  local installed package missing=() as_root=()
  installed=$(dpkg-query --show --showformat=' ${Package}=${db:Status-Status} ' "$@" 2>/dev/null || true)
  for package; do
    [[ $installed == *" $package=installed "* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "packages are missing; as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  echo "setup: installing ${missing[*]}" >&2
  # One unreachable source fails the update, although the others may have all that is needed.
  "${as_root[@]}" apt-get update -qq || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}" ||
    fail "apt-get failed; check the network, and that apt's sources have LLVM 22, as those of Debian 13," \
      "bookworm-security and apt.llvm.org do; or set LLVM_PREFIX to an LLVM 22 of your own"
}

install_homebrew_packages() {
  [[ $(uname -m) == arm64 ]] || fail "gemcut needs a Mac with Apple silicon, and a shell that is not under Rosetta"
  command -v brew >/dev/null || fail "Homebrew is missing; install it from https://brew.sh"
  brew list --versions "$@" >/dev/null || brew install "$@" || fail "brew failed; check the network, and run brew doctor"
}

install_python_packages() {
  local package stem missing=()
  if [[ ! -x .venv/bin/python || ! -x .venv/bin/pip ]]; then
    # The package manager's Python goes before any that a version manager has put on the path.
    PATH=$system_python:$PATH python3 -m venv --clear .venv
  fi
  for package; do
    stem=${package//-/_}
    stem=${stem/\[*\]/}
    compgen -G ".venv/lib/python*/site-packages/${stem/==/-}*.dist-info" >/dev/null || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  echo "setup: installing ${missing[*]} into .venv" >&2
  .venv/bin/python -m pip install --quiet --no-compile --disable-pip-version-check "${missing[@]}" ||
    fail "pip failed; check the network and the free disk space"
}

# Debian's are older than cooperative matrices.
install_newer_vulkan() {
  [[ -x build-vulkan/bin/spirv-val ]] && return
  if ! command -v micromamba >/dev/null; then
    echo "setup: there is no micromamba, so some tests of Vulkan will be skipped; see docs/test-platforms.md" >&2
    return
  fi
  echo "setup: installing conda-forge's lavapipe into build-vulkan" >&2
  micromamba create --yes --quiet --prefix "$PWD/build-vulkan" --override-channels --channel conda-forge \
    mesa-lavapipe=26.2 spirv-tools vulkan-validation-layers=1.4.341 ||
    fail "micromamba failed; check the network and the free disk space"
}

case ${1:-} in
  build) ;;
  sanitize) debian+=(libclang-rt-22-dev) ;;
  test) debian+=("${debian_for_tests[@]}") python=("${python_for_tests[@]}") ;;
  test-all | oracles)
    debian+=("${debian_for_tests[@]}" "${debian_for_all_tests[@]}") python=("${python_for_tests[@]}" "${python_for_all_tests[@]}")
    [[ $1 != oracles ]] || python+=("${python_oracles[@]}")
    ;;
  lint)
    debian+=(python3-venv "${debian_for_test_gpus[@]}" clang-format-22 clang-tidy-22 libclang-22-dev shellcheck golang-go)
    python=("${python_for_tests[@]}" "${python_for_all_tests[@]}" ruff==0.17.8 mypy==2.5.0)
    ;;
  packages) debian+=(python3-venv dpkg-dev file debootstrap) python=(auditwheel==6.8.2 patchelf==0.19.3.0) ;;
  windows) debian+=(g++-mingw-w64-x86-64-posix dpkg-dev) ;;
  wine) debian+=("${debian_for_tests[@]}" wine wine64 xvfb mesa-vulkan-drivers) python=("${python_for_tests[@]}") ;;
  *) fail "usage: tools/setup.sh build|test|test-all|oracles|lint|sanitize|packages|windows|wine" ;;
esac

if [[ $(uname) == Darwin ]]; then
  install_homebrew_packages "${homebrew[@]}" python@3.12 bash coreutils
  system_python=$(brew --prefix python@3.12)/libexec/bin
elif [[ -f /etc/debian_version && ! ${LLVM_PREFIX:-} ]]; then
  install_debian_packages "${debian[@]}"
  system_python=/usr/bin
else
  tools/scripts/check_system.sh ${python[0]:+python}
  [[ $1 == build || $1 == test ]] || echo "setup: '$1' needs more than was checked here; tools/setup.sh lists it" >&2
  system_python=$PATH
fi
((${#python[@]} == 0)) || install_python_packages "${python[@]}"
[[ $1 != test-all || $(uname) == Darwin ]] || install_newer_vulkan
[[ $1 != test-all || $(uname) == Darwin ]] || tools/scripts/mesa_drivers.sh build-drivers ||
  echo "setup: the tests of real drivers' compilers will be skipped" >&2
