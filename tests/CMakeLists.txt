# tests/ mirrors the source: the *_test.cc files of tests/runtime/kv make the GoogleTest program runtime_kv_test.

# The part of the conformance suite that also runs under QEMU and in the GPU kit. It needs no GoogleTest.
gemcut_target(jobs tests/backends/conformance/jobs STATIC)
gemcut_target(run_jobs tests/backends/conformance/run-jobs)
target_link_libraries(${jobs} PUBLIC common core)
target_link_libraries(${run_jobs} PRIVATE ${jobs})
gemcut_precompile(${jobs} runtime_platform)
gemcut_precompile(${run_jobs} runtime_platform)
set_target_properties(${jobs} ${run_jobs} PROPERTIES EXCLUDE_FROM_ALL ON)

if(NOT GEMCUT_TESTS)
  return()
endif()

find_package(GTest REQUIRED)
# Debian's is a library. Homebrew's is a header alone, which pkg-config does not know.
pkg_check_modules(cpp-httplib IMPORTED_TARGET cpp-httplib)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_compile_options(-O0)  # Optimising a test takes longer than running it.
add_compile_definitions(GEMCUT_SOURCE_DIR="${PROJECT_SOURCE_DIR}" GEMCUT_RUN_JOBS="${PROJECT_BINARY_DIR}/bin/run-jobs")

gemcut_target(support tests/support STATIC)
target_link_libraries(support PUBLIC common core GTest::gmock_main)
gemcut_precompile(support support support/precompiled.h)
if(GEMCUT_COMPILER)
  gemcut_target(compiler_support tests/support/compiler STATIC)
  target_link_libraries(support_compiler PUBLIC support compiler)
  gemcut_precompile(support_compiler support_compiler support/compiler/precompiled.h)
  add_subdirectory(gpus)
endif()

# gemcut_test(NAME PROGRAM FILTER [SHARDS] [LABELS]) runs some of a program's tests. A long run has several shards, which
# start first, so that no core is left idle at the end.
function(gemcut_test name program filter)
  set(command ${program} --gtest_brief=1 --gtest_filter=${filter})
  if(ARGC EQUAL 3)
    add_test(NAME ${name} COMMAND ${command})
    return()
  endif()
  math(EXPR last "${ARGV3} - 1")
  foreach(shard RANGE ${last})
    add_test(NAME ${name}_${shard} COMMAND ${command})
    set_tests_properties(${name}_${shard} PROPERTIES COST 1000 LABELS "${ARGV4}"
      ENVIRONMENT "GTEST_TOTAL_SHARDS=${ARGV3};GTEST_SHARD_INDEX=${shard}")
  endforeach()
endfunction()

add_custom_target(for_test)  # What `make test` builds. Tests with the label `extra` need everything.
set(frontend_tokenizer_test_options * 5)
set(backends_conformance_test_options */avx2:*/avx512:*/wide_tiles 2)
if(APPLE)
  set(backends_conformance_test_options */neon:*/metal:*/wide_tiles 2)
  add_dependencies(for_test run-jobs)
endif()

gemcut_folders(folders tests/ir tests/frontend tests/models tests/passes tests/backends tests/runtime tests/tools)
foreach(folder ${folders} tests/fuzz)
  file(GLOB tests ${PROJECT_SOURCE_DIR}/${folder}/*_test.cc)
  string(REGEX REPLACE "^tests/" "" mirrored ${folder})
  gemcut_group(group ${mirrored})
  if(NOT tests OR (group STREQUAL compiler AND NOT GEMCUT_COMPILER))
    continue()
  endif()
  gemcut_target(name ${folder} TEST)
  if(group STREQUAL compiler)
    target_link_libraries(${name} PRIVATE support_compiler)
    gemcut_precompile(${name} support_compiler)
  else()
    target_link_libraries(${name} PRIVATE support ${group})
    gemcut_precompile(${name} support)
  endif()
  add_dependencies(for_test ${name})
  if(NOT ${name}_options)
    set(${name}_options *)
  endif()
  gemcut_test(${name} ${name} ${${name}_options})
endforeach()

target_link_libraries(frontend_hub_test PRIVATE $<TARGET_NAME_IF_EXISTS:PkgConfig::cpp-httplib>)
target_link_libraries(frontend_tokenizer_test PRIVATE serving)
target_link_libraries(runtime_towers_test PRIVATE serving)

# The parsers under libFuzzer. fuzz_test replays what it found.
gemcut_target(fuzz_targets tests/fuzz/targets STATIC)
target_link_libraries(fuzz_targets PUBLIC support serving)
gemcut_precompile(fuzz_targets support)
target_link_libraries(fuzz_test PRIVATE fuzz_targets)
if(GEMCUT_SANITIZE MATCHES fuzzer)
  gemcut_target(fuzzer tests/fuzz/fuzz-parsers)
  target_link_libraries(${fuzzer} PRIVATE -fsanitize=fuzzer fuzz_targets)
endif()

if(NOT GEMCUT_COMPILER)
  return()
endif()

target_link_libraries(tools_driver_test PRIVATE serving)
target_link_libraries(backends_conformance_test PRIVATE ${jobs})
add_dependencies(for_test gemcut gemcut-opt gemcut-random-gguf gemcut-bench-formats gemcut-bench-threads
  shared_library static_library)
add_dependencies(test_gpus run-jobs)

find_program(LIT lit HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
add_test(NAME lit_test COMMAND ${LIT} --succinct --no-progress-bar --verbose ${CMAKE_CURRENT_SOURCE_DIR}
  --param build=${PROJECT_BINARY_DIR} --path ${PROJECT_BINARY_DIR}/bin --path ${LLVM_TOOLS_BINARY_DIR})

# The software GPUs are slowest with the cases that this leaves out, so `make test-long` runs them.
set(slowest *ALongContext/metal:*FusedAttention*/metal:*ManyWideHeads*/metal:*WideHeadsTake*/metal:*MergedParts*/metal)
string(APPEND slowest :*EightBitCachesTake*/metal:*ScoresPast*/metal:*RowOpsRunTogether*/metal:*ManyWideHeads*/vulkan
  :*MergedProjections*/vulkan)
gemcut_test(other_conformance_test backends_conformance_test *-*/avx2:*/avx512:*/wide_tiles:${slowest} 9 extra)

add_test(NAME swiftshader_test COMMAND ${CMAKE_COMMAND} -E env TEST_GPUS=swiftshader $<TARGET_FILE:backends_conformance_test>
  --gtest_brief=1 --gtest_filter=*ProjectionsNormsAndRopeFeedTheCache/vulkan:*FunctionsAreAccurate*/vulkan)
add_test(NAME gpu_random_graphs_test COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/gpus/run.sh interpreted-intel
  $<TARGET_FILE:tools_debug_verify_test> --gtest_brief=1 --gtest_filter=RandomGraphs.*)
set_tests_properties(swiftshader_test gpu_random_graphs_test PROPERTIES LABELS extra)
set_tests_properties(gpu_random_graphs_test PROPERTIES SKIP_RETURN_CODE 77
  ENVIRONMENT "RANDOM_GRAPHS=3;RANDOM_GRAPHS_DEVICE=vulkan;XDG_CACHE_HOME=${CMAKE_CURRENT_BINARY_DIR}/cache")
