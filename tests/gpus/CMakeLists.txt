# The Vulkan layers and stand-ins that make the test GPUs of docs/development.md.

add_library(test_layer MODULE layer/layer.cc layer/traits.cc layer/work.cc)
set_target_properties(test_layer PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/layers)
configure_file(layer/manifest.json ${PROJECT_BINARY_DIR}/tests/layers/manifest.json COPYONLY)

add_custom_target(test_gpus ALL)
add_dependencies(test_gpus test_layer)
if(LINUX AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  file(GLOB stand_in CONFIGURE_DEPENDS metal/*.cc)
  add_library(test_metal MODULE ${stand_in})
  set_target_properties(test_metal PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/layers)
  target_compile_options(test_metal PRIVATE -O2)
  target_compile_definitions(test_metal PRIVATE TEST_METAL_CLANG="${LLVM_TOOLS_BINARY_DIR}/clang"
    TEST_METAL_INCLUDE="${CMAKE_CURRENT_SOURCE_DIR}/metal/include"
    TEST_METAL_CACHE="${PROJECT_BINARY_DIR}/tests/metal-kernels")

  add_library(test_gathers MODULE gathers/gathers.cc)
  target_compile_options(test_gathers PRIVATE -O2)
  set_target_properties(test_gathers PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/layers)

  file(GLOB interpreter CONFIGURE_DEPENDS interpreter/*.cc)
  add_library(spirv_interpreter STATIC ${interpreter})
  target_link_libraries(spirv_interpreter PUBLIC absl::strings)
  target_compile_options(spirv_interpreter PRIVATE -O2 -march=x86-64-v3 -fno-math-errno)
  target_compile_definitions(spirv_interpreter PRIVATE SPV_ENABLE_UTILITY_CODE)
  file(GLOB interpreter_layer CONFIGURE_DEPENDS interpreter/layer/*.cc)
  add_library(interpreter_layer MODULE layer/layer.cc ${interpreter_layer})
  set_target_properties(interpreter_layer PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/layers)
  target_link_libraries(interpreter_layer PRIVATE spirv_interpreter)
  configure_file(interpreter/layer/manifest.json ${PROJECT_BINARY_DIR}/tests/layers/interpreter/manifest.json COPYONLY)
  add_dependencies(test_gpus test_metal test_gathers interpreter_layer)
  gemcut_target(name tests/gpus TEST)
  target_link_libraries(gpus_test PRIVATE support spirv_interpreter)
  gemcut_precompile(gpus_test support)
  add_test(NAME gpus_test COMMAND gpus_test --gtest_brief=1)
  set_tests_properties(gpus_test PROPERTIES LABELS extra)

  # Mesa's drivers for chips that are not there.
  pkg_check_modules(libdrm libdrm)
  if(libdrm_FOUND)
    add_library(intel_shim MODULE drivers/intel_shim.cc)
    target_include_directories(intel_shim SYSTEM PRIVATE ${libdrm_INCLUDE_DIRS})
    add_library(statistics_layer MODULE layer/layer.cc drivers/statistics_layer.cc)
    add_executable(compile-shaders drivers/compile_shaders.cc)
    target_link_libraries(compile-shaders PRIVATE common core)
    add_dependencies(compile-shaders intel_shim statistics_layer)
    set(folder ${PROJECT_BINARY_DIR}/tests/drivers)
    set_target_properties(intel_shim statistics_layer compile-shaders PROPERTIES
      LIBRARY_OUTPUT_DIRECTORY ${folder} RUNTIME_OUTPUT_DIRECTORY ${folder})
    configure_file(drivers/manifest.json ${folder}/manifest.json COPYONLY)
  endif()
endif()
