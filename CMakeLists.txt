cmake_minimum_required(VERSION 3.25)
project(gemcut VERSION 0.1.0 DESCRIPTION "Compiles language models into fast kernels, and runs them" LANGUAGES C CXX)

option(GEMCUT_COMPILER "Build the compiler, which needs MLIR and LLVM" ON)
option(GEMCUT_TESTS "Build the tests" ON)
set(GEMCUT_SANITIZE "" CACHE STRING "The sanitizers to build with, such as address,undefined")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(GENERATED ${PROJECT_BINARY_DIR}/generated)

# A target compiles as one file, which is much quicker, but for those that reuse a neighbour's private names.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
file(GLOB apart CONFIGURE_DEPENDS models/*.cc backends/cpu/neon_*.cc backends/cpu/attention_row_ops.cc backends/cpu/link.cc
  frontend/checkpoint/hf_classes.cc frontend/checkpoint/hf_rope.cc frontend/checkpoint/packed_modelopt.cc
  runtime/devices/vulkan/api.cc runtime/text/jinja/scalar_filters.cc runtime/text/jinja/tests.cc
  tests/frontend/checkpoint/gemma4_test.cc)
set_source_files_properties(${apart} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# No contraction: host code that prepares weights must give the same bytes on every machine.
add_compile_options(-Wall -Wextra -Wno-missing-designated-field-initializers -Werror -ffp-contract=off)
# The runtime's objects also make the shared library, and all share one precompiled header.
add_compile_options(-fPIC)
add_compile_definitions(GEMCUT_VERSION="${PROJECT_VERSION}")
include_directories(${PROJECT_SOURCE_DIR})
include_directories(SYSTEM ${GENERATED})
if(GEMCUT_SANITIZE)
  add_compile_options(-fsanitize=${GEMCUT_SANITIZE} -fno-sanitize-recover=all -gline-tables-only)
  add_link_options(-fsanitize=${GEMCUT_SANITIZE})
endif()

# ---- Dependencies ----------------------------------------------------------------------------------------------------

find_package(Threads REQUIRED)
find_package(Iconv REQUIRED)
find_package(absl REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_package(PkgConfig REQUIRED)
find_program(FLATC flatc REQUIRED)
find_path(HEADER_LIBRARIES flatbuffers/flatbuffers.h REQUIRED)  # On a Mac, no compiler looks there by itself.
include_directories(SYSTEM ${HEADER_LIBRARIES})
foreach(package libxxhash libzstd libpcre2-8 libutf8proc libedit libcurl libcrypto libmicrohttpd)
  pkg_check_modules(${package} REQUIRED IMPORTED_TARGET ${package})
endforeach()

if(GEMCUT_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
endif()

# ---- How a folder becomes a target -----------------------------------------------------------------------------------

# gemcut_reuse(TARGET OWNER) builds a target on another's precompiled header. The two must be optimised alike.
function(gemcut_reuse name owner)
  set_property(TARGET ${name} PROPERTY PRECOMPILE_HEADERS_REUSE_FROM ${owner})
endfunction()

# gemcut_library(NAME SOURCES globs... [DEPS targets...] [OPTIMISE flag] [PRECOMPILE header]): a target links only what
# its layer may include.
function(gemcut_library name)
  cmake_parse_arguments(arg "" "PRECOMPILE;OPTIMISE" "SOURCES;DEPS" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS ${arg_SOURCES})
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${arg_DEPS})
  target_compile_options(${name} PRIVATE ${arg_OPTIMISE})
  if(arg_PRECOMPILE)
    target_precompile_headers(${name} PRIVATE ${arg_PRECOMPILE})
    target_compile_options(${name} PRIVATE "SHELL:-Xclang -fno-pch-timestamp")
  elseif(NOT arg_OPTIMISE)
    gemcut_reuse(${name} platform)
  endif()
endfunction()

# gemcut_test(NAME SOURCES globs... [DEPS targets...] [SHARDS n] [WITHOUT filter]): one GoogleTest program, which CTest
# runs as one test. A long one runs as several, which start first, so that no core is left idle at the end.
function(gemcut_test name)
  if(NOT GEMCUT_TESTS)
    return()
  endif()
  cmake_parse_arguments(arg "" "SHARDS;WITHOUT" "SOURCES;DEPS" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS ${arg_SOURCES})
  add_executable(${name} ${sources})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_compile_options(${name} PRIVATE -O0)  # Optimising a test takes longer than running it.
  gemcut_reuse(${name} test_support)
  target_link_libraries(${name} PRIVATE test_support GTest::gmock_main ${arg_DEPS})
  set(command ${name} --gtest_brief=1 --gtest_filter=*-${arg_WITHOUT})
  if(NOT arg_SHARDS)
    add_test(NAME ${name} COMMAND ${command})
    return()
  endif()
  math(EXPR last "${arg_SHARDS} - 1")
  foreach(shard RANGE ${last})
    add_test(NAME ${name}_${shard} COMMAND ${command})
    set_tests_properties(${name}_${shard} PROPERTIES COST 1000
      ENVIRONMENT "GTEST_TOTAL_SHARDS=${arg_SHARDS};GTEST_SHARD_INDEX=${shard}")
  endforeach()
endfunction()

# ---- Runtime: never LLVM, MLIR or a folder above ---------------------------------------------------------------------

gemcut_library(platform SOURCES runtime/platform/*.cc PRECOMPILE runtime/platform/precompiled.h
  DEPS absl::statusor absl::str_format absl::strings Iconv::Iconv PkgConfig::libutf8proc Threads::Threads)

if(GEMCUT_TESTS)
  gemcut_library(test_support SOURCES tests/support/*.cc OPTIMISE -O0 PRECOMPILE tests/support/precompiled.h
    DEPS platform GTest::gmock)
  set_source_files_properties(tests/support/testing.cc PROPERTIES COMPILE_DEFINITIONS GEMCUT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
endif()
gemcut_test(platform_test SOURCES tests/runtime/platform/*.cc DEPS platform)

file(GLOB schemas CONFIGURE_DEPENDS runtime/artifact/*.fbs)
foreach(schema ${schemas})
  get_filename_component(stem ${schema} NAME_WE)
  set(header ${GENERATED}/runtime/artifact/${stem}_generated.h)
  add_custom_command(OUTPUT ${header} DEPENDS ${schema}
    COMMAND ${FLATC} --cpp --scoped-enums --gen-object-api -o ${GENERATED}/runtime/artifact ${schema})
  list(APPEND schema_headers ${header})
endforeach()
add_library(schema INTERFACE ${schema_headers})

# Artifact, devices and engine.
gemcut_library(artifact SOURCES runtime/artifact/*.cc DEPS platform schema PkgConfig::libxxhash)
gemcut_library(cpu_device SOURCES runtime/devices/cpu/*.cc DEPS artifact)
find_path(VOLK_FOLDER volk.c REQUIRED)
gemcut_library(gpu_device SOURCES runtime/devices/*.cc runtime/devices/gpu/*.cc runtime/devices/vulkan/*.cc
    runtime/devices/metal/*.cc
  DEPS artifact ${CMAKE_DL_LIBS})
target_include_directories(gpu_device SYSTEM PRIVATE ${VOLK_FOLDER})
gemcut_library(engine
  SOURCES runtime/engine/assistant.cc runtime/engine/embedder.cc runtime/engine/engine.cc runtime/engine/kv_*.cc
    runtime/engine/memory_needed.cc runtime/engine/step*.cc runtime/tuning/*.cc
  DEPS cpu_device gpu_device nlohmann_json::nlohmann_json)
gemcut_test(engine_test SOURCES tests/runtime/artifact/*.cc tests/runtime/devices/*.cc tests/runtime/engine/*.cc
    tests/runtime/tuning/*.cc
  DEPS engine)

# The self-test and the probes, which the runtime carries compiled.
set(bundle runtime/built_in/empty/bundle.cc)
if(GEMCUT_COMPILER)
  set(bundle ${GENERATED}/runtime/bundle.cc)
  add_custom_command(OUTPUT ${bundle} DEPENDS gemcut-compile COMMAND gemcut-compile --built-in -o ${bundle})
endif()
gemcut_library(built_in SOURCES runtime/built_in/*.cc DEPS engine PkgConfig::libzstd)
target_sources(built_in PRIVATE ${bundle})
set_source_files_properties(${bundle} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS -Wno-trigraphs)

# The part of the kernel tests that also runs under QEMU. It needs no GoogleTest.
gemcut_library(kernel_jobs SOURCES tests/backends/conformance/jobs/c*.cc tests/backends/conformance/jobs/job.cc
    tests/backends/conformance/jobs/rounds.cc
  DEPS engine)
add_executable(run-jobs tests/backends/conformance/jobs/main.cc)
target_link_libraries(run-jobs PRIVATE kernel_jobs)
set_target_properties(kernel_jobs run-jobs PROPERTIES EXCLUDE_FROM_ALL ON)

# Tokenizer.
gemcut_library(tokenizer SOURCES runtime/text/tokenizer/*.cc
  DEPS artifact PkgConfig::libpcre2-8)

# Chat templates.
gemcut_library(chat_template SOURCES runtime/text/chat_*.cc runtime/text/jinja/*.cc
  DEPS platform nlohmann_json::nlohmann_json)
gemcut_test(chat_template_test SOURCES tests/runtime/text/chat_template_test.cc tests/runtime/text/jinja/*.cc
  DEPS chat_template PkgConfig::libcrypto)

# JSON Schema and tool calls.
gemcut_library(structure
  SOURCES runtime/text/grammar/*.cc runtime/text/call_*.cc runtime/text/json_*.cc runtime/text/reply_*.cc
    runtime/text/tool_style.cc
  DEPS tokenizer nlohmann_json::nlohmann_json)

# Sampling and generation.
gemcut_library(generation
  SOURCES runtime/engine/completion.cc runtime/engine/generator.cc runtime/engine/logprobs.cc runtime/engine/sampler.cc
    runtime/engine/stop_strings.cc
    runtime/engine/*_drafter.cc runtime/engine/guess_planner.cc runtime/engine/speculator.cc
    runtime/text/conversation.cc
  DEPS structure chat_template)
gemcut_test(generation_test SOURCES tests/runtime/generation/*.cc DEPS generation tokenizer_reader)

# Many replies at once, and the OpenAI API over them.
gemcut_library(service SOURCES runtime/scheduler/*.cc runtime/service/*.cc DEPS engine generation)
gemcut_test(service_test SOURCES tests/runtime/scheduler/*.cc tests/runtime/service/*.cc DEPS service tokenizer_reader)

gemcut_library(capi SOURCES runtime/capi/*.cc DEPS service built_in)
gemcut_test(capi_test SOURCES tests/runtime/capi/*.cc tests/runtime/built_in/*.cc DEPS capi)

# ---- Checkpoint readers: no MLIR, so that they build quickly under the sanitizers ------------------------------------

# Encodings and file formats.
gemcut_library(encoding SOURCES ir/encoding*.cc DEPS platform OPTIMISE -O3)  # Every weight passes through its loops.
gemcut_library(checkpoint SOURCES frontend/checkpoint/*.cc
  DEPS encoding nlohmann_json::nlohmann_json PkgConfig::libpcre2-8 PkgConfig::libxxhash)
gemcut_test(checkpoint_test SOURCES tests/ir/encoding_test.cc tests/frontend/checkpoint/*.cc DEPS checkpoint)

# Tokenizer descriptions.
gemcut_library(tokenizer_reader SOURCES frontend/tokenizer/*.cc DEPS artifact checkpoint nlohmann_json::nlohmann_json)
gemcut_test(tokenizer_test SOURCES tests/frontend/tokenizer/*.cc tests/runtime/text/tokenizer/*.cc
  DEPS tokenizer tokenizer_reader chat_template SHARDS 5)

# ---- Tools that need no compiler -------------------------------------------------------------------------------------

# Hub client and compile cache.
gemcut_library(hub SOURCES tools/hub/*.cc
  DEPS platform nlohmann_json::nlohmann_json PkgConfig::libcurl PkgConfig::libcrypto)
gemcut_library(compile_cache SOURCES tools/cache/*.cc DEPS platform nlohmann_json::nlohmann_json PkgConfig::libxxhash)
if(GEMCUT_TESTS)
  # Debian's is a library. Homebrew's is a header alone, which pkg-config does not know.
  pkg_check_modules(cpp-httplib IMPORTED_TARGET cpp-httplib)
endif()
gemcut_test(hub_test SOURCES tests/tools/hub/*.cc DEPS hub $<TARGET_NAME_IF_EXISTS:PkgConfig::cpp-httplib>)
gemcut_test(compile_cache_test SOURCES tests/tools/cache/*.cc DEPS compile_cache)

gemcut_library(server SOURCES tools/server/*.cc DEPS service PkgConfig::libmicrohttpd PkgConfig::libcrypto)

add_executable(gemcut-bench-masks tools/bench/masks/main.cc)
target_link_libraries(gemcut-bench-masks PRIVATE structure tokenizer_reader)
set_target_properties(gemcut-bench-masks PROPERTIES EXCLUDE_FROM_ALL ON)
gemcut_reuse(gemcut-bench-masks platform)

add_executable(gemcut-random-gguf tools/bench/random_gguf/main.cc)
target_link_libraries(gemcut-random-gguf PRIVATE artifact checkpoint)
gemcut_reuse(gemcut-random-gguf platform)

# What fits a GPU.
gemcut_library(profiles SOURCES passes/profiles/*.cc DEPS platform nlohmann_json::nlohmann_json)
gemcut_library(placement SOURCES tools/placement/*.cc DEPS checkpoint profiles schema)

# What an output may replace.
gemcut_library(outputs SOURCES tools/outputs/*.cc DEPS artifact checkpoint)

gemcut_library(terminal SOURCES tools/terminal/*.cc DEPS platform)
gemcut_library(npy SOURCES tools/npy/*.cc DEPS encoding)

# What `inspect`, `verify` and `profile` print. The page's files become strings, with its scripts in the order of their names.
file(GLOB page_files CONFIGURE_DEPENDS tools/inspect/page/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})
foreach(page_file ${page_files})
  get_filename_component(kind ${page_file} LAST_EXT)
  file(READ ${page_file} text)
  string(APPEND PAGE${kind} "${text}")
endforeach()
configure_file(tools/inspect/page_text.h.in ${GENERATED}/tools/inspect/page_text.h @ONLY)
gemcut_library(reports SOURCES tools/inspect/*.cc tools/profile/*.cc DEPS engine placement tokenizer tokenizer_reader terminal
  OPTIMISE -O0)  # Optimising its JSON would take longer than it ever runs.

# The gemcut program.
file(GLOB cli_sources CONFIGURE_DEPENDS tools/cli/*.cc)
add_executable(gemcut ${cli_sources})
target_link_libraries(gemcut PRIVATE
  server built_in tokenizer_reader hub compile_cache npy outputs reports absl::cord CLI11::CLI11 PkgConfig::libedit)
gemcut_reuse(gemcut platform)
# Optimising CLI11 takes long, and gains nothing.
set_source_files_properties(tools/cli/main.cc PROPERTIES
  COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
gemcut_test(terminal_test SOURCES tests/tools/terminal/*.cc DEPS terminal)

# The parsers under libFuzzer, and the replay of what it found.
if(GEMCUT_TESTS)
  gemcut_library(fuzz_targets SOURCES tests/fuzz/targets.cc DEPS engine structure chat_template tokenizer_reader test_support)
  gemcut_test(fuzz_test SOURCES tests/fuzz/replay_test.cc DEPS fuzz_targets)
endif()
if(GEMCUT_SANITIZE MATCHES fuzzer)
  add_executable(fuzz tests/fuzz/main.cc)
  target_link_libraries(fuzz PRIVATE fuzz_targets -fsanitize=fuzzer)
endif()

if(NOT GEMCUT_SANITIZE)
  include(tools/package/install.cmake)
endif()

# ---- Compiler --------------------------------------------------------------------------------------------------------

if(NOT GEMCUT_COMPILER)
  return()
endif()

find_package(MLIR 22.1 REQUIRED CONFIG)
find_package(LLD 22.1 REQUIRED CONFIG)
find_path(SPIRV_CROSS_HEADERS spirv_cross/spirv_cross_c.h REQUIRED)
set(spirv_cross_parts c-shared)
if(APPLE)
  set(spirv_cross_parts c msl hlsl cpp reflect glsl core)  # Homebrew's is static.
endif()
foreach(part ${spirv_cross_parts})
  find_library(SPIRV_CROSS_${part} spirv-cross-${part} REQUIRED)
  list(APPEND spirv_cross ${SPIRV_CROSS_${part}})
endforeach()
include_directories(BEFORE SYSTEM ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS} ${LLD_INCLUDE_DIRS})
include_directories(SYSTEM ${SPIRV_CROSS_HEADERS})

file(GLOB definitions CONFIGURE_DEPENDS ir/*.td)
foreach(part dialect:dialect attributes:attrdef types:typedef ops:op)
  string(REPLACE ":" ";" part ${part})
  list(GET part 0 stem)
  list(GET part 1 generator)
  set(tablegen mlir-tblgen ${PROJECT_SOURCE_DIR}/ir/dialect.td -I${PROJECT_SOURCE_DIR} -I${LLVM_INCLUDE_DIR})
  set(output ${GENERATED}/ir/${stem})
  add_custom_command(OUTPUT ${output}.h.inc ${output}.cc.inc DEPENDS ${definitions}
    COMMAND ${tablegen} -gen-${generator}-decls -o ${output}.h.inc
    COMMAND ${tablegen} -gen-${generator}-defs -o ${output}.cc.inc)
  list(APPEND dialect_parts ${output}.h.inc ${output}.cc.inc)
endforeach()

# Code that only builds or rewrites IR spends its time inside MLIR's library, so optimising it would buy nothing.
# gemcut_mlir(TARGET) builds such a target unoptimised, on the precompiled header.
function(gemcut_mlir name)
  target_compile_options(${name} PRIVATE -O0)
  gemcut_reuse(${name} ir)
endfunction()

gemcut_library(ir SOURCES ir/dialect.cc ir/names.cc ir/values.cc ir/verifiers.cc OPTIMISE -O0 PRECOMPILE ir/precompiled.h
  DEPS encoding platform MLIR LLVM)
target_sources(ir PRIVATE ${dialect_parts})

gemcut_library(builder SOURCES frontend/builder/*.cc DEPS ir checkpoint)
gemcut_mlir(builder)
gemcut_library(models SOURCES models/*.cc DEPS builder)

gemcut_library(passes SOURCES passes/*.cc DEPS ir profiles)
gemcut_mlir(passes)

add_executable(gemcut-opt tools/opt/main.cc)
target_link_libraries(gemcut-opt PRIVATE passes)
gemcut_mlir(gemcut-opt)

# These two touch every weight, so they stay optimised.
gemcut_library(weights SOURCES backends/weights.cc DEPS ir)
gemcut_library(packing SOURCES backends/cpu/panels/*.cc backends/gpu/planes/*.cc DEPS encoding platform OPTIMISE -O3)

gemcut_library(kernel_builder SOURCES backends/kernel/*.cc DEPS ir)
gemcut_mlir(kernel_builder)
gemcut_library(cpu_backend SOURCES backends/cpu/*.cc DEPS kernel_builder packing artifact lldELF lldCommon)
gemcut_mlir(cpu_backend)
gemcut_library(gpu_backend SOURCES backends/gpu/*.cc backends/spirv/*.cc backends/vulkan/*.cc backends/metal/*.cc
  DEPS kernel_builder packing artifact ${spirv_cross})
gemcut_mlir(gpu_backend)

gemcut_library(compile_module
  SOURCES backends/dispatch_list.cc backends/weight_bytes.cc tools/compile/compile_module.cc
    tools/compile/artifact_writer.cc tools/compile/dump_folder.cc tools/compile/graph_text.cc
    tools/compile/run_passes.cc
  DEPS passes cpu_backend gpu_backend weights outputs)
gemcut_mlir(compile_module)
gemcut_library(compile_checkpoint
  SOURCES tools/compile/checkpoint_module.cc tools/compile/compile_checkpoint.cc tools/compile/probe_artifact.cc
    tools/compile/resume.cc
  DEPS compile_module models tokenizer_reader placement)
gemcut_mlir(compile_checkpoint)

gemcut_library(cases SOURCES tools/compile/cases/*.cc DEPS encoding)

add_executable(gemcut-compile tools/compile/main.cc tools/compile/built_in.cc tools/compile/self_test.cc)
target_link_libraries(gemcut-compile PRIVATE verify cases terminal CLI11::CLI11 PkgConfig::libzstd)
gemcut_mlir(gemcut-compile)
if(LINUX)
  # To verify, it loads a Vulkan driver, whose own LLVM would otherwise bind to what this program has of ours.
  target_link_options(gemcut-compile PRIVATE "LINKER:--exclude-libs=ALL")
endif()

if(NOT GEMCUT_SANITIZE)
  gemcut_install_programs(compiler gemcut-compile gemcut-opt)
endif()

add_executable(gemcut-bench-formats
  tools/bench/formats/main.cc tools/bench/formats/matmul_case.cc tools/bench/formats/timing.cc)
target_link_libraries(gemcut-bench-formats PRIVATE compile_module engine CLI11::CLI11)
gemcut_mlir(gemcut-bench-formats)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_executable(gemcut-bench-head EXCLUDE_FROM_ALL tools/bench/head/main.cc)
  target_compile_options(gemcut-bench-head PRIVATE -march=cascadelake)
endif()

gemcut_library(reference_maths
  SOURCES backends/reference/attention.cc backends/reference/maths.cc backends/reference/matrix.cc DEPS encoding
  OPTIMISE -O2)  # The tests of every backend wait on its loops.
gemcut_library(reference
  SOURCES backends/reference/evaluate.cc backends/reference/interpreter.cc backends/reference/walk.cc
  DEPS reference_maths ir)
gemcut_mlir(reference)

gemcut_library(difference SOURCES tools/verify/difference/*.cc DEPS reference_maths)
gemcut_library(verify SOURCES tools/verify/*.cc DEPS compile_checkpoint reference difference engine npy reports)
gemcut_mlir(verify)

# ---- Tests of the compiler -------------------------------------------------------------------------------------------

if(GEMCUT_TESTS)
  find_program(LIT lit HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
  add_test(NAME lit_test COMMAND ${LIT} --succinct --no-progress-bar --verbose ${PROJECT_SOURCE_DIR}/tests
    --param build=${PROJECT_BINARY_DIR} --path ${PROJECT_BINARY_DIR}/bin --path ${LLVM_TOOLS_BINARY_DIR})

  gemcut_library(backend_test_support SOURCES tests/backends/*.cc OPTIMISE -O0 PRECOMPILE tests/backends/precompiled.h
    DEPS cases reference passes test_support)
  gemcut_test(reference_test SOURCES tests/backends/reference/*.cc DEPS backend_test_support models)
  gemcut_reuse(reference_test backend_test_support)
  gemcut_test(backends_test SOURCES tests/backends/cpu/*.cc tests/backends/gpu/*.cc
    DEPS backend_test_support compile_module engine)
  gemcut_reuse(backends_test backend_test_support)

  add_library(test_layer MODULE tests/gpus/layer/layer.cc tests/gpus/layer/traits.cc tests/gpus/layer/work.cc)
  set_target_properties(test_layer PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/layers)
  target_compile_options(test_layer PRIVATE -O0)
  configure_file(tests/gpus/layer/manifest.json ${PROJECT_BINARY_DIR}/tests/layers/manifest.json COPYONLY)

  add_custom_target(test_gpus)
  add_dependencies(test_gpus test_layer)
  if(LINUX AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    file(GLOB stand_in CONFIGURE_DEPENDS tests/gpus/metal/*.cc)
    add_library(test_metal MODULE ${stand_in})
    set_target_properties(test_metal PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/layers)
    target_compile_definitions(test_metal PRIVATE TEST_METAL_CLANG="${LLVM_TOOLS_BINARY_DIR}/clang"
      TEST_METAL_INCLUDE="${PROJECT_SOURCE_DIR}/tests/gpus/metal/include"
      TEST_METAL_CACHE="${PROJECT_BINARY_DIR}/tests/metal-kernels")

    add_library(test_gathers MODULE tests/gpus/gathers.cc)
    set_target_properties(test_gathers PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/layers)

    gemcut_library(spirv_interpreter SOURCES tests/gpus/interpreter/*.cc DEPS absl::strings OPTIMISE -O2)
    target_compile_options(spirv_interpreter PRIVATE -march=x86-64-v3 -fno-math-errno)
    target_compile_definitions(spirv_interpreter PRIVATE SPV_ENABLE_UTILITY_CODE)
    file(GLOB interpreter_layer CONFIGURE_DEPENDS tests/gpus/interpreter/layer/*.cc)
    add_library(interpreter_layer MODULE tests/gpus/layer/layer.cc ${interpreter_layer})
    set_target_properties(interpreter_layer PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/layers)
    target_compile_options(interpreter_layer PRIVATE -O0)
    target_link_libraries(interpreter_layer PRIVATE spirv_interpreter)
    configure_file(tests/gpus/interpreter/layer/manifest.json ${PROJECT_BINARY_DIR}/tests/layers/interpreter/manifest.json COPYONLY)
    add_dependencies(test_gpus test_metal test_gathers interpreter_layer)
    gemcut_test(interpreter_test SOURCES tests/gpus/interpreter_test.cc DEPS spirv_interpreter)

    # Mesa's drivers for chips that are not there.
    pkg_check_modules(libdrm libdrm)
    if(libdrm_FOUND)
      add_library(intel_shim MODULE tests/gpus/drivers/intel_shim.cc)
      target_include_directories(intel_shim SYSTEM PRIVATE ${libdrm_INCLUDE_DIRS})
      add_library(statistics_layer MODULE tests/gpus/layer/layer.cc tests/gpus/drivers/statistics_layer.cc)
      target_compile_options(statistics_layer PRIVATE -O0)
      add_executable(compile-shaders tests/gpus/drivers/compile_shaders.cc)
      target_link_libraries(compile-shaders PRIVATE gpu_device nlohmann_json::nlohmann_json)
      target_compile_options(compile-shaders PRIVATE -O0)
      add_dependencies(compile-shaders intel_shim statistics_layer)
      set(folder ${PROJECT_BINARY_DIR}/tests/drivers)
      set_target_properties(intel_shim statistics_layer compile-shaders PROPERTIES
        LIBRARY_OUTPUT_DIRECTORY ${folder} RUNTIME_OUTPUT_DIRECTORY ${folder})
      configure_file(tests/gpus/drivers/manifest.json ${folder}/manifest.json COPYONLY)
    endif()
  endif()

  # The stand-in for Metal is slowest with these, so `make test-gpus` runs them.
  set(long_on_metal *ALongContext/metal:*FusedAttention*/metal:*ManyWideHeads*/metal:*WideHeadsTake*/metal:*MergedParts*/metal)
  gemcut_test(conformance_test SOURCES tests/backends/conformance/*.cc
    DEPS backend_test_support compile_module kernel_jobs SHARDS 11 WITHOUT ${long_on_metal})
  gemcut_reuse(conformance_test backend_test_support)
  add_dependencies(conformance_test run-jobs test_gpus)
  set_source_files_properties(tests/backends/conformance/devices.cc PROPERTIES COMPILE_DEFINITIONS
    "GEMCUT_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";GEMCUT_RUN_JOBS=\"${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/run-jobs\"")
  gemcut_test(compiler_test SOURCES tests/tools/compile/*.cc tests/tools/verify/*.cc
    DEPS backend_test_support verify generation)
  gemcut_reuse(compiler_test backend_test_support)
  add_dependencies(compiler_test test_gpus)
  if(LINUX)
    target_link_options(compiler_test PRIVATE "LINKER:--exclude-libs=ALL")  # As for gemcut-compile.
  endif()

  add_test(NAME swiftshader_test COMMAND ${CMAKE_COMMAND} -E env TEST_GPUS=swiftshader $<TARGET_FILE:conformance_test>
    --gtest_brief=1 --gtest_filter=*ProjectionsNormsAndRopeFeedTheCache/vulkan:*FunctionsAreAccurate*/vulkan)
  add_test(NAME gpu_random_graphs_test COMMAND ${PROJECT_SOURCE_DIR}/tests/gpus/run.sh interpreted-intel
    $<TARGET_FILE:compiler_test> --gtest_brief=1 --gtest_filter=RandomGraphs.*)
  set_tests_properties(gpu_random_graphs_test PROPERTIES SKIP_RETURN_CODE 77
    ENVIRONMENT "RANDOM_GRAPHS=3;RANDOM_GRAPHS_DEVICE=vulkan;XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/tests/cache")
endif()
