cmake_minimum_required(VERSION 3.25)
project(gemcut VERSION 0.2.0 DESCRIPTION "Compiles language models into fast kernels, and runs them" LANGUAGES C CXX)

option(GEMCUT_COMPILER "Build the compiler, which needs MLIR and LLVM" ON)
option(GEMCUT_TESTS "Build the tests" ON)
set(GEMCUT_BUNDLE "" CACHE FILEPATH "For a build without the compiler, the generated/runtime/bundle.cc of one with it")
set(GEMCUT_SANITIZE "" CACHE STRING "The sanitizers to build with, such as address,undefined")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD ON)  # A folder compiles as one file, which is much quicker. Its private names must not clash.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(GENERATED ${PROJECT_BINARY_DIR}/generated)

# No contraction: host code that prepares weights must give the same bytes on every machine.
add_compile_options(-Wall -Wextra -Wno-missing-designated-field-initializers -Werror -ffp-contract=off)
# The runtime's objects also make the shared library, and all share one precompiled header.
add_compile_options($<$<NOT:$<PLATFORM_ID:Windows>>:-fPIC>)
add_compile_definitions(GEMCUT_VERSION="${PROJECT_VERSION}")
include_directories(${PROJECT_SOURCE_DIR})
include_directories(SYSTEM ${GENERATED})
if(GEMCUT_SANITIZE)
  add_compile_options(-fsanitize=${GEMCUT_SANITIZE} -fno-sanitize-recover=all -gline-tables-only)
  add_link_options(-fsanitize=${GEMCUT_SANITIZE})
endif()

# ---- Dependencies ----------------------------------------------------------------------------------------------------

find_program(FLATC flatc REQUIRED)
if(WIN32)
  include(tools/package/windows/libraries.cmake)
else()
  find_package(Threads REQUIRED)
  find_package(Iconv REQUIRED)
  find_package(absl REQUIRED)
  find_package(nlohmann_json REQUIRED)
  find_package(CLI11 REQUIRED)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(runtime_packages REQUIRED IMPORTED_TARGET libxxhash libzstd libpcre2-8 libutf8proc)
  # CMake does not cache the folders that a package gives with -isystem, as Debian 13's libcurl does. A second run
  # would lose them, and so compile everything again.
  unset(serving_packages_FOUND CACHE)
  pkg_check_modules(serving_packages REQUIRED IMPORTED_TARGET libedit libcurl libcrypto libmicrohttpd)
  find_path(HEADER_LIBRARIES flatbuffers/flatbuffers.h REQUIRED)  # On a Mac, no compiler looks there by itself.
  find_path(VOLK_FOLDER volk.c REQUIRED)
  include_directories(SYSTEM ${HEADER_LIBRARIES} ${VOLK_FOLDER} ${serving_packages_INCLUDE_DIRS})
  set(common_libraries absl::statusor absl::str_format absl::strings nlohmann_json::nlohmann_json
    PkgConfig::runtime_packages Iconv::Iconv Threads::Threads ${CMAKE_DL_LIBS})
  set(serving_libraries PkgConfig::serving_packages)
  set(program_libraries CLI11::CLI11 absl::cord)
endif()

if(GEMCUT_COMPILER)
  find_package(MLIR 22.1 REQUIRED CONFIG)
  find_package(LLD 22.1 REQUIRED CONFIG)
  find_package(Eigen3 REQUIRED CONFIG)
  set(compiler_headers ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS} ${LLD_INCLUDE_DIRS})
endif()

# ---- Generated sources -----------------------------------------------------------------------------------------------

file(GLOB schemas CONFIGURE_DEPENDS runtime/artifact/*.fbs)
foreach(schema ${schemas})
  get_filename_component(stem ${schema} NAME_WE)
  set(header ${GENERATED}/runtime/artifact/${stem}_generated.h)
  add_custom_command(OUTPUT ${header} DEPENDS ${schema}
    COMMAND ${FLATC} --cpp --scoped-enums --gen-object-api -o ${GENERATED}/runtime/artifact ${schema})
  list(APPEND schema_headers ${header})
endforeach()
add_library(common INTERFACE ${schema_headers})  # What every folder may use.
target_link_libraries(common INTERFACE ${common_libraries})

if(GEMCUT_COMPILER)
  file(GLOB definitions CONFIGURE_DEPENDS ir/dialect/*.td)
  foreach(part dialect:dialect attributes:attrdef types:typedef interfaces:op-interface ops:op)
    string(REPLACE ":" ";" part ${part})
    list(GET part 0 stem)
    list(GET part 1 generator)
    set(tablegen mlir-tblgen ${PROJECT_SOURCE_DIR}/ir/dialect/dialect.td -I${PROJECT_SOURCE_DIR} -I${LLVM_INCLUDE_DIR})
    set(output ${GENERATED}/ir/dialect/${stem})
    add_custom_command(OUTPUT ${output}.h.inc ${output}.cc.inc DEPENDS ${definitions}
      COMMAND ${tablegen} -gen-${generator}-decls -o ${output}.h.inc
      COMMAND ${tablegen} -gen-${generator}-defs -o ${output}.cc.inc)
    list(APPEND dialect_parts ${output}.h.inc ${output}.cc.inc)
  endforeach()
  add_library(mlir INTERFACE ${dialect_parts})  # What the compiler's folders may use.
  target_include_directories(mlir SYSTEM BEFORE INTERFACE ${compiler_headers})
  target_link_libraries(mlir INTERFACE MLIR LLVM lldELF lldCommon)
endif()

# gemcut_page(FOLDER) makes strings of the files in its page/, with the scripts in the order of their names.
function(gemcut_page folder)
  file(GLOB page_files CONFIGURE_DEPENDS ${folder}/page/*)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})
  foreach(page_file ${page_files})
    get_filename_component(kind ${page_file} LAST_EXT)
    file(READ ${page_file} text)
    string(APPEND PAGE${kind} "${text}")
  endforeach()
  configure_file(${folder}/page_text.h.in ${GENERATED}/${folder}/page_text.h @ONLY)
endfunction()
gemcut_page(tools/debug/inspect)
gemcut_page(tools/server)

# The self-test and the probes, which the runtime carries compiled.
set(bundle ${GENERATED}/runtime/bundle.cc)
if(GEMCUT_COMPILER)
  add_custom_command(OUTPUT ${bundle} DEPENDS gemcut-compile COMMAND gemcut-compile --built-in -o ${bundle})
elseif(GEMCUT_BUNDLE)
  configure_file(${GEMCUT_BUNDLE} ${bundle} COPYONLY)
else()
  configure_file(runtime/built_in/empty_bundle.cc.in ${bundle} COPYONLY)
endif()
set_source_files_properties(${bundle} PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS -Wno-trigraphs)

# ---- A target for each folder ----------------------------------------------------------------------------------------
#
# A folder with a main.cc is a program of the folder's name. Any other is a library named for its path: runtime/kv is
# runtime_kv. tools/scripts/check_includes.py has the rules for which may use which.

# Programs link the libraries by group. Any folder that these patterns leave out is in the group `core`.
set(compiler_folders "ir/dialect|frontend/builder|models$|passes$|backends|tools/(driver|debug/(values|verify)|quantize|gemcut-|bench/.*formats)")
set(serving_folders "runtime/(sampling|speculative|scheduler|service|text/(chat|jinja|json|grammar|toolcalls|reply))")
string(APPEND serving_folders "|frontend/hub|tools/(server|cache)")
set(embedding_folders "runtime/(built_in|capi)")  # These need the bundle, which gemcut-compile writes.

# Code that only builds IR spends its time inside MLIR's library, so the compiler is built unoptimised, which is quicker.
# These folders differ from their group.
set(O3_folders "ir/encodings|backends/(cpu/panels|gpu/planes)|tools/quantize/maths")  # Every weight passes through their loops.
set(O2_folders "backends/(weights|reference/maths)|tools/debug/values/maths")
set(O0_folders "tools/debug/(inspect|profile)")  # Optimising their JSON would take longer than it ever runs.

# A file named *_windows.cc is for Windows alone, and one named *_posix.cc is for the other systems. So are their tests.
if(WIN32)
  set(foreign_files "_posix(_test)?\\.cc$")
  set(foreign_folders "frontend/hub|tools/bench")  # Windows cannot compile a model, so it downloads none.
else()
  set(foreign_files "_windows(_test)?\\.cc$")
  set(foreign_folders "tests/windows")
endif()

# gemcut_folders(OUT ROOT...) lists the folders under the roots that hold C++ sources.
function(gemcut_folders out)
  list(TRANSFORM ARGN REPLACE ".+" "${PROJECT_SOURCE_DIR}/\\0/*.cc" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE folders CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${patterns})
  list(TRANSFORM folders REPLACE "/[^/]+$" "")
  list(REMOVE_DUPLICATES folders)
  list(FILTER folders EXCLUDE REGEX "^(${foreign_folders})")
  set(${out} ${folders} PARENT_SCOPE)
endfunction()

# gemcut_target(OUT FOLDER [KIND]) makes a program or a library of a folder's sources. KIND is STATIC, MODULE or TEST.
function(gemcut_target out folder)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cc)
  list(FILTER sources EXCLUDE REGEX ${foreign_files})
  string(REGEX REPLACE "^tests/" "" path ${folder})
  string(REPLACE "/" "_" name ${path})
  if(EXISTS ${PROJECT_SOURCE_DIR}/${folder}/main.cc)
    get_filename_component(name ${folder} NAME)
    add_executable(${name} ${sources})
  elseif(ARGN STREQUAL TEST)
    string(APPEND name _test)
    add_executable(${name} ${sources})
  else()
    add_library(${name} ${ARGN} ${sources})
  endif()
  set(${out} ${name} PARENT_SCOPE)
endfunction()

# gemcut_precompile(TARGET OWNER [HEADER]) builds a target on the header that its owner precompiles. The two must be
# optimised alike.
function(gemcut_precompile name owner)
  if(name STREQUAL owner)
    target_precompile_headers(${name} PRIVATE ${ARGN} <runtime/artifact/manifest_generated.h>)
    target_compile_options(${name} PRIVATE "SHELL:-Xclang -fno-pch-timestamp")
  else()
    target_precompile_headers(${name} REUSE_FROM ${owner})
  endif()
endfunction()

foreach(group core serving embedding compiler)
  add_library(${group} INTERFACE)
endforeach()
target_link_libraries(serving INTERFACE core ${serving_libraries})
target_link_libraries(embedding INTERFACE serving)
target_link_libraries(compiler INTERFACE core $<TARGET_NAME_IF_EXISTS:mlir>)
if(LINUX)
  # To verify, the compiler loads a Vulkan driver, whose own LLVM would otherwise bind to what the program has of ours.
  target_link_options(compiler INTERFACE "LINKER:--exclude-libs=ALL" "LINKER:--as-needed")
endif()

# gemcut_group(OUT FOLDER) gives the group of a source folder.
function(gemcut_group out folder)
  set(${out} core PARENT_SCOPE)
  foreach(group serving embedding compiler)
    if(folder MATCHES "^(${${group}_folders})")
      set(${out} ${group} PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

gemcut_folders(folders ir frontend passes backends runtime tools)
list(PREPEND folders runtime/platform ir/dialect)  # The rest use their precompiled headers.
list(REMOVE_DUPLICATES folders)
foreach(folder ${folders})
  gemcut_group(group ${folder})
  if(group STREQUAL compiler AND NOT GEMCUT_COMPILER)
    continue()
  endif()
  gemcut_target(name ${folder} STATIC)
  target_link_libraries(${name} PRIVATE common $<$<STREQUAL:${group},compiler>:mlir>)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${folder}/main.cc)
    target_link_libraries(${name} PRIVATE ${group} ${program_libraries})
  else()
    target_link_libraries(${group} INTERFACE ${name})
  endif()
  if(folder MATCHES ^runtime/)
    list(APPEND runtime_libraries ${name})
  endif()

  if(folder MATCHES "^(${O3_folders})")
    target_compile_options(${name} PRIVATE -O3)
  elseif(folder MATCHES "^(${O2_folders})")
    target_compile_options(${name} PRIVATE -O2)
  elseif(folder MATCHES "^(${O0_folders})")
    target_compile_options(${name} PRIVATE -O0)
  elseif(group STREQUAL compiler)
    target_compile_options(${name} PRIVATE -O0)
    gemcut_precompile(${name} ir_dialect ir/dialect/precompiled.h)
  else()
    gemcut_precompile(${name} runtime_platform runtime/platform/precompiled.h)
  endif()
endforeach()

# models/ makes two libraries, however many families it has. `models` describes them to the readers, and
# `models_forward` has their forward passes, which call the builder and so belong to the compiler.
file(GLOB_RECURSE description_sources CONFIGURE_DEPENDS models/*.cc)
file(GLOB forward_sources CONFIGURE_DEPENDS models/blocks.cc models/models.cc models/*/model.cc)
list(REMOVE_ITEM description_sources ${forward_sources})
add_library(models STATIC ${description_sources})
target_link_libraries(models PRIVATE common)
target_link_libraries(core INTERFACE models)
gemcut_precompile(models runtime_platform)
if(GEMCUT_COMPILER)
  add_library(models_forward STATIC ${forward_sources})
  target_link_libraries(models_forward PRIVATE common)
  target_link_libraries(compiler INTERFACE models_forward)
  gemcut_precompile(models_forward runtime_platform)
  target_link_libraries(tools_quantize PRIVATE serving)  # The model writes its own calibration text.
  target_link_libraries(tools_quantize_maths PRIVATE Eigen3::Eigen)
  # Eigen chooses its instructions when it is compiled, and without these it is several times slower.
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    set_source_files_properties(tools/quantize/maths/linear_algebra.cc PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma")
  endif()
endif()

include(tools/package/codecs.cmake)
target_sources(runtime_built_in PRIVATE ${bundle})
target_link_libraries(gemcut PRIVATE embedding)
# Optimising CLI11 takes long, and gains nothing.
set_source_files_properties(tools/gemcut/main.cc PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)

if(WIN32)
  include(tools/package/windows/package.cmake)
  add_subdirectory(tests/windows EXCLUDE_FROM_ALL)
  return()
endif()

target_link_libraries(gemcut-bench-masks PRIVATE serving)
target_link_libraries(gemcut-bench-sampling PRIVATE serving)
if(NOT GEMCUT_SANITIZE)
  include(tools/package/install.cmake)
endif()
enable_testing()
add_subdirectory(tests)
