# The runtime's tests, built for Windows. They find their fixtures from the current folder, which must be the checkout.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_compile_options(-O0)
add_compile_definitions(GEMCUT_SOURCE_DIR=".")
include_directories(SYSTEM . ${theirs}/googletest/googletest/include ${theirs}/googletest/googlemock/include)

their_library(gmock googletest googletest/src/gtest-all.cc googlemock/src/gmock-all.cc googlemock/src/gmock_main.cc)
target_include_directories(gmock PRIVATE ${theirs}/googletest/googletest ${theirs}/googletest/googlemock)

gemcut_target(support tests/support STATIC)
target_link_libraries(support PUBLIC common core gmock bcrypt)
gemcut_precompile(support support ../support/precompiled.h)

add_custom_target(windows_tests)
gemcut_folders(folders tests/runtime)
foreach(folder ${folders})
  string(REGEX REPLACE "^tests/" "" mirrored ${folder})
  gemcut_group(group ${mirrored})
  gemcut_target(name ${folder} TEST)
  target_link_libraries(${name} PRIVATE support ${group})
  gemcut_precompile(${name} support)
  add_dependencies(windows_tests ${name})
endforeach()
target_link_libraries(runtime_towers_test PRIVATE serving)
add_dependencies(support gemcut-codecs)
add_custom_command(TARGET windows_tests POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:gemcut-codecs> ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

# Never built. It tells clang-tidy how to read, as one file, all that no other system compiles.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS
  ${PROJECT_SOURCE_DIR}/runtime/*.cc ${PROJECT_SOURCE_DIR}/tools/*.cc ${PROJECT_SOURCE_DIR}/tests/*.cc)
list(FILTER sources INCLUDE REGEX "_windows(_test)?\\.cc$")
add_library(windows_only OBJECT ${sources})
