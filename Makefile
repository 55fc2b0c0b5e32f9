# Installs what is missing and calls CMake. docs/development.md describes the targets.

JOBS ?= $(shell tools/scripts/jobs.sh)
GPUS ?= least wide matrices metal swiftshader interpreted-nvidia interpreted-amd interpreted-intel interpreted-plain
PREFIX ?= /usr/local
LONG ?= cpu gpus threads oracles
FUZZ_SECONDS ?= 300
ARM_FLAGS ?= -O0
WINDOWS_FLAGS ?= -O2
WINDOWS_BUILD ?= build-windows
QUICK_WINDOWS = WINDOWS_BUILD=build-windows/quick WINDOWS_FLAGS=-O0
DEMO_MODEL ?= HuggingFaceTB/SmolLM2-135M-Instruct
DEMO_PROMPT ?= Why is the sky blue?

ifeq ($(shell uname),Darwin)
BREW := $(shell brew --prefix)
TOOLCHAIN = CC=$(BREW)/opt/llvm@22/bin/clang CXX=$(BREW)/opt/llvm@22/bin/clang++ cmake \
  "-DCMAKE_PREFIX_PATH=$(BREW)/opt/llvm@22;$(BREW)/opt/lld@22;$(BREW)/opt/libedit;$(BREW)/opt/curl;$(BREW)"
GPU_API = metal
GNU_TOOLS = PATH="$(BREW)/opt/coreutils/libexec/gnubin:$(BREW)/opt/bash/bin:$$PATH"
else
LLVM_PREFIX ?= $(shell tools/scripts/llvm_prefix.sh)
TOOLCHAIN = CC="$(LLVM_PREFIX)/bin/clang" CXX="$(LLVM_PREFIX)/bin/clang++" cmake -DCMAKE_PREFIX_PATH="$(LLVM_PREFIX)" \
  -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld
EMULATED = arm windows-slice
GPU_API = vulkan
endif

# The compilers go in the environment: given again with -D, they can make CMake discard all its other settings.
# Each build replaces the Release flags, to leave out -DNDEBUG and so keep assertions.
CONFIGURE = $(TOOLCHAIN) -S . -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_BUILD_TYPE=Release
CTEST = ctest --output-on-failure --no-tests=error -j $(JOBS)
PYTEST = .venv/bin/pytest -n $(JOBS) --dist loadfile

# ccache stores what was built on a precompiled header only with this setting and -fno-pch-timestamp.
export CCACHE_SLOPPINESS = pch_defines,time_macros,include_file_mtime,include_file_ctime

.PHONY: all install debs wheel gpu-kit gpu-report demo bench-formats bench-threads arm
.PHONY: windows windows-zip windows-tests windows-configure windows-slice
.PHONY: test test-all test-long test-drivers test-packages test-systems test-windows fuzz soak
.PHONY: lint format sanitize clean configure everything
.NOTPARALLEL:

all: setup-build configure
	cmake --build build -j $(JOBS) --target gemcut gemcut-compile gemcut-opt shared_library static_library

install: all
	tools/package/install.sh build "$(PREFIX)"

debs: setup-packages all
	cpack --config build/CPackConfig.cmake -B build/packages
	mkdir -p dist && mv build/packages/*.deb dist

# auditwheel puts the libraries that it needs inside it.
wheel: setup-packages
	rm -f build-wheel/*.whl
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) .venv/bin/pip wheel --no-deps -w build-wheel --config-settings build-dir=build-wheel .
	PATH="$(CURDIR)/.venv/bin:$$PATH" auditwheel repair -w dist build-wheel/*.whl

gpu-kit: setup-test-all configure
	cmake --build build -j $(JOBS) --target gemcut gemcut-random-gguf backends_conformance_test run-jobs
	PYTHONPATH=tests/models .venv/bin/python tests/gpus/kit/build.py dist/gemcut-gpu-kit.tar.xz --jobs $(JOBS)

# Runs the kit on this machine. KIT_FLAGS are its options.
gpu-report: setup-test configure
	cmake --build build -j $(JOBS) --target gemcut gemcut-random-gguf backends_conformance_test run-jobs
	rm -rf build/gpu-kit
	PYTHONPATH=tests/models .venv/bin/python tests/gpus/kit/build.py build/gpu-kit --here $(GPU_API) --jobs $(JOBS)
	env $(GNU_TOOLS) bash build/gpu-kit/run $(KIT_FLAGS)

demo: setup-build configure
	cmake --build build -j $(JOBS) --target gemcut gemcut-compile
	build/bin/gemcut run "$(DEMO_MODEL)" "$(DEMO_PROMPT)" </dev/null

bench-formats bench-threads: setup-build configure
	cmake --build build -j $(JOBS) --target gemcut-$@

# The runtime for 64-bit Arm Linux, which the tests run under QEMU.
arm: setup-build
	tools/scripts/arm_sysroot.sh build-arm/sysroot
	$(CONFIGURE) -B build-arm --toolchain tools/scripts/arm.cmake -DCMAKE_CXX_FLAGS_RELEASE="$(ARM_FLAGS)" \
	  -DGEMCUT_COMPILER=OFF -DGEMCUT_TESTS=OFF
	cmake --build build-arm -j $(JOBS) --target gemcut run-jobs

# The runtime for Windows. Its self-test and probes come from this machine's compiler.
windows: windows-zip
	mkdir -p dist && cp $(WINDOWS_BUILD)/packages/*.zip dist

windows-zip: windows-configure
	cmake --build $(WINDOWS_BUILD) -j $(JOBS) --target gemcut shared_library
	rm -rf $(WINDOWS_BUILD)/packages
	cpack --config $(WINDOWS_BUILD)/CPackConfig.cmake -B $(WINDOWS_BUILD)/packages

windows-tests: windows-configure
	cmake --build $(WINDOWS_BUILD) -j $(JOBS) --target windows_tests

windows-configure: setup-windows configure
	cmake --build build -j $(JOBS) --target generated/runtime/bundle.cc
	tools/scripts/windows_sources.sh build-windows/sources
	$(CONFIGURE) -B $(WINDOWS_BUILD) --toolchain tools/package/windows/toolchain.cmake -DGEMCUT_COMPILER=OFF \
	  -DCMAKE_CXX_FLAGS_RELEASE="$(WINDOWS_FLAGS) -Xclang -fno-pch-timestamp" -DCMAKE_C_FLAGS_RELEASE="$(WINDOWS_FLAGS)" \
	  -DGEMCUT_BUNDLE="$(CURDIR)/build/generated/runtime/bundle.cc"

# Unoptimised, for the tests that `make test-all` runs under Wine.
windows-slice: setup-wine
	$(MAKE) windows-zip $(QUICK_WINDOWS)

test-windows: setup-wine all windows windows-tests
	GEMCUT_WINDOWS_BUILD=$(WINDOWS_BUILD) .venv/bin/pytest tests/windows

# test_ray.py cannot even be collected without Ray.
test: setup-test configure
	cmake --build build -j $(JOBS) --target for_test
	$(CTEST) --test-dir build --label-exclude extra
	$(PYTEST) -m "not (extra or long or slow or packages)" --ignore tests/runtime/bindings/test_ray.py

test-all: test setup-test-all everything $(EMULATED)
	$(CTEST) --test-dir build --label-regex extra
	$(PYTEST) -m "extra and not (long or slow or packages)"

test-long: $(addprefix long-,$(LONG))

long-cpu: setup-test-all everything
	RANDOM_GRAPHS=200 build/tests/tools_debug_verify_test --gtest_brief=1 --gtest_filter='RandomGraphs.*'
	RANDOM_SCHEDULES=5000 build/tests/runtime_scheduler_test --gtest_brief=1 --gtest_filter='Scheduler.Random*'
	TEST_CODEBOOKS=all build/tests/backends_conformance_test --gtest_brief=1 \
	  --gtest_filter='*EveryEncoding*:*Codebooks*-*/vulkan:*/metal'
	$(PYTEST) --dist load -m long --ignore tests/gpus --ignore tests/windows

long-gpus: setup-test-all everything
	printf '%s\n' $(GPUS) | xargs -P $(JOBS) -I GPU env TEST_GPUS=GPU TEST_SCHEDULES=all TEST_CODEBOOKS=all \
	  build/tests/backends_conformance_test --gtest_brief=1 --gtest_filter='*/vulkan:*/metal'
	printf '%s\n' $(filter interpreted-%,$(GPUS)) | xargs -r -P $(JOBS) -I GPU tests/gpus/run.sh GPU \
	  env XDG_CACHE_HOME="$(CURDIR)/build/tests/cache" RANDOM_GRAPHS=20 RANDOM_GRAPHS_DEVICE=vulkan \
	  build/tests/tools_debug_verify_test --gtest_brief=1 --gtest_filter='RandomGraphs.*'
	$(PYTEST) --dist load -m long tests/gpus

# The server under ThreadSanitizer, which cannot start under a memory limit. The plain build's compiler makes its models.
long-threads: setup-sanitize setup-test all
	$(CONFIGURE) -B build-threads -DCMAKE_CXX_FLAGS_RELEASE=-O0 -DGEMCUT_SANITIZE=thread -DGEMCUT_COMPILER=OFF
	cmake --build build-threads -j $(JOBS) --target gemcut runtime_scheduler_test runtime_service_test
	ln -sf ../../build/bin/gemcut-compile build-threads/bin/
	$(CTEST) --test-dir build-threads -R 'runtime_(scheduler|service)_test'
	GEMCUT_BIN=build-threads/bin $(PYTEST) -m "not slow" tests/tools/server --ignore tests/tools/server/test_memory_limits.py

long-oracles: setup-oracles everything
	.venv/bin/pytest -m slow

# LLAMA_BENCH adds llama.cpp's own counts, and DRIVERS_FLAGS can pick chips and models.
test-drivers: setup-test-all configure
	tools/scripts/mesa_drivers.sh build-drivers
	cmake --build build -j $(JOBS) --target gemcut gemcut-compile gemcut-random-gguf compile-shaders
	@PYTHONPATH=tools/bench .venv/bin/python tests/gpus/drivers/report.py --jobs $(JOBS) $(DRIVERS_FLAGS) \
	  $(if $(LLAMA_BENCH),--llama-bench "$(LLAMA_BENCH)")

test-packages: setup-test-all debs wheel gpu-kit
	.venv/bin/pytest -m packages tests/tools/package --ignore tests/tools/package/test_fresh_systems.py

test-systems: setup-test setup-packages
	.venv/bin/pytest -s -m packages tests/tools/package/test_fresh_systems.py

# The pool, the queue and the memory are small, so that replies are preempted, requests refused and models evicted.
soak: setup-test all
	.venv/bin/python tools/bench/soak.py "$(DEMO_MODEL)" --quantize q8_0 --ctx-size 1024 --kv-memory 64M --queue 40 \
	  --memory 400M

# FUZZ names some of the targets in tests/fuzz.
fuzz: setup-sanitize setup-test
	$(CONFIGURE) -B build-fuzz -DCMAKE_CXX_FLAGS_RELEASE=-O1 -DGEMCUT_SANITIZE=fuzzer-no-link,address,undefined -DGEMCUT_COMPILER=OFF
	cmake --build build-fuzz -j $(JOBS) --target fuzz-parsers
	.venv/bin/python tests/fuzz/run.py $(JOBS) $(FUZZ_SECONDS) $(FUZZ)

# clang-tidy reads the generated and precompiled headers.
lint: setup-lint everything
	$(MAKE) windows-configure $(QUICK_WINDOWS)
	tools/scripts/lint.sh check $(JOBS)

format: setup-lint
	tools/scripts/lint.sh format

sanitize: setup-sanitize
	$(CONFIGURE) -B build-sanitize -DCMAKE_CXX_FLAGS_RELEASE=-O0 -DGEMCUT_SANITIZE=address,undefined -DGEMCUT_COMPILER=OFF
	cmake --build build-sanitize -j $(JOBS)
	$(CTEST) --test-dir build-sanitize

clean:
	rm -rf build build-arm build-drivers build-fuzz build-sanitize build-threads build-vulkan build-wheel build-windows dist

configure:
	$(CONFIGURE) -B build -DCMAKE_CXX_FLAGS_RELEASE="-O2 -Xclang -fno-pch-timestamp" -DGEMCUT_COMPILER=ON

everything: configure
	cmake --build build -j $(JOBS)

setup-%:
	@tools/setup.sh $*
