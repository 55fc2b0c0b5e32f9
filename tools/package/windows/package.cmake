# gemcut.dll, and the zip that holds all that a Windows machine needs.

# The library exports the functions that gemcut.h declares, and nothing else.
set(header ${PROJECT_SOURCE_DIR}/runtime/capi/gemcut.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
file(READ ${header} declarations)
string(REGEX MATCHALL "\n[a-z][a-z0-9_ *]* gemcut_[a-z0-9_]+\\(" exports "${declarations}")
list(TRANSFORM exports REPLACE ".* (gemcut_[a-z0-9_]+)\\(" "  \\1\n")
list(JOIN exports "" exports)
file(CONFIGURE OUTPUT gemcut.def CONTENT "LIBRARY gemcut.dll\nEXPORTS\n${exports}")

add_library(shared_library SHARED $<TARGET_OBJECTS:runtime_capi> ${PROJECT_BINARY_DIR}/gemcut.def)
target_link_libraries(shared_library PRIVATE ${runtime_libraries} common)
set_target_properties(shared_library PROPERTIES OUTPUT_NAME gemcut PREFIX "" IMPORT_PREFIX "" IMPORT_SUFFIX .lib
  LINKER_LANGUAGE CXX ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
configure_file(${header} include/gemcut.h COPYONLY)

install(TARGETS gemcut shared_library RUNTIME DESTINATION bin ARCHIVE DESTINATION lib)
install(TARGETS gemcut-codecs LIBRARY DESTINATION bin)
install(FILES ${header} DESTINATION include)
install(FILES LICENSE README.md CHANGELOG.md DESTINATION .)
install(DIRECTORY docs ${theirs}/licenses DESTINATION .)

set(CMAKE_SKIP_INSTALL_ALL_DEPENDENCY ON)
set(CPACK_GENERATOR ZIP)
set(CPACK_PACKAGE_FILE_NAME gemcut-${PROJECT_VERSION}-windows-x64)
set(CPACK_STRIP_FILES ON)
include(CPack)
