# libgemcut, and what `cmake --install`, CPack and the wheel hold.
set(here ${CMAKE_CURRENT_LIST_DIR})
set(lib ${PROJECT_BINARY_DIR}/lib)
file(MAKE_DIRECTORY ${lib})

# ---- The library -----------------------------------------------------------------------------------------------------

# Debian's static Abseil cannot go in a shared library, so this one uses the system's.
add_library(shared_library SHARED $<TARGET_OBJECTS:runtime_capi>)
target_link_libraries(shared_library PRIVATE ${runtime_libraries} common)

# For the static one, the C API and all that it needs become one object, in which nothing else is global.
set(parts runtime_capi ${runtime_libraries})
list(REMOVE_DUPLICATES parts)
list(TRANSFORM parts REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
list(POP_FRONT archives api)
set(object ${PROJECT_BINARY_DIR}/libgemcut.o)
pkg_check_modules(needed REQUIRED QUIET absl_statusor absl_str_format absl_strings libpcre2-8 libutf8proc libxxhash
  libzstd)
if(APPLE)
  set(private_libraries ${needed_LDFLAGS} -liconv -lc++)  # Homebrew has no static Abseil.
  list(FILTER private_libraries INCLUDE REGEX "^-[lL]")
  target_link_options(shared_library PRIVATE LINKER:-exported_symbol,_gemcut_*)
  # The compiler tells the linker the architecture and the platform, which it cannot learn from archives.
  add_custom_command(OUTPUT ${object} DEPENDS ${parts} VERBATIM
    COMMAND ${CMAKE_CXX_COMPILER} -r -nostdlib -o ${object} -Wl,-force_load,${api} ${archives}
      -Wl,-exported_symbol,_gemcut_*)
else()
  list(FILTER needed_LIBRARIES EXCLUDE REGEX "^(atomic|rt)$")
  # Debian has an archive of each. Most other distributions do not, and a program then links the shared library.
  foreach(name ${needed_LIBRARIES})
    find_library(ARCHIVE_${name} lib${name}.a HINTS ${needed_LIBRARY_DIRS} NO_DEFAULT_PATH PATHS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES})
    if(ARCHIVE_${name} AND NOT name MATCHES "^(m|pthread|dl)$")
      list(APPEND archives ${ARCHIVE_${name}})
    else()
      list(APPEND private_libraries -l${name})
    endif()
  endforeach()
  if(private_libraries)
    list(TRANSFORM needed_LIBRARY_DIRS PREPEND -L)
    list(PREPEND private_libraries ${needed_LIBRARY_DIRS})
  endif()
  list(APPEND private_libraries -lstdc++ -lm -lpthread -ldl)
  target_link_options(shared_library PRIVATE -fuse-ld=lld
    LINKER:--version-script=${here}/exports.map,--no-undefined,--gc-sections,--as-needed,--strip-all)
  add_custom_command(OUTPUT ${object} DEPENDS ${parts} VERBATIM
    COMMAND ${CMAKE_CXX_COMPILER} -fuse-ld=lld -r -nostdlib -o ${object} -Wl,--force-group-allocation
      -Wl,--whole-archive ${api} -Wl,--no-whole-archive ${archives}
    COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=gemcut_* ${object})
endif()
add_library(static_library STATIC ${object})
set_target_properties(shared_library static_library PROPERTIES OUTPUT_NAME gemcut LINKER_LANGUAGE CXX
  LIBRARY_OUTPUT_DIRECTORY ${lib} ARCHIVE_OUTPUT_DIRECTORY ${lib})

# ---- Installing ------------------------------------------------------------------------------------------------------

function(gemcut_install_programs component)
  set_target_properties(${ARGN} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)  # LLVM is outside the system's path.
  install(TARGETS ${ARGN} RUNTIME DESTINATION bin COMPONENT ${component})
endfunction()

gemcut_install_programs(runtime gemcut)
if(GEMCUT_COMPILER)
  gemcut_install_programs(compiler gemcut-compile gemcut-opt)
endif()
install(TARGETS shared_library LIBRARY DESTINATION lib COMPONENT runtime)
if(SKBUILD)
  return()  # A wheel has no links, so its library has no version in its name.
endif()
set_target_properties(shared_library PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

include(CMakePackageConfigHelpers)
list(JOIN private_libraries " " private_libraries_text)
configure_file(${here}/gemcut.pc.in ${lib}/pkgconfig/gemcut.pc @ONLY)
configure_file(${here}/gemcut-config.cmake.in ${lib}/cmake/gemcut/gemcut-config.cmake @ONLY)
write_basic_package_version_file(${lib}/cmake/gemcut/gemcut-config-version.cmake COMPATIBILITY AnyNewerVersion)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME runtime)
install(TARGETS static_library ARCHIVE DESTINATION lib)
install(DIRECTORY ${lib}/pkgconfig ${lib}/cmake DESTINATION lib)
install(FILES runtime/capi/gemcut.h DESTINATION include)
install(FILES LICENSE README.md CHANGELOG.md CONTRIBUTING.md DESTINATION share/doc/gemcut)
install(DIRECTORY docs DESTINATION share/doc/gemcut)
install(FILES ${here}/completions/gemcut.bash DESTINATION share/bash-completion/completions RENAME gemcut)
install(FILES ${here}/completions/_gemcut DESTINATION share/zsh/site-functions)
install(FILES ${here}/completions/gemcut.fish DESTINATION share/fish/vendor_completions.d)

# The build folder serves as an installation too, and build/python holds the Python package.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include ${PROJECT_BINARY_DIR}/python/gemcut)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/runtime/capi/gemcut.h ${PROJECT_BINARY_DIR}/include/gemcut.h SYMBOLIC)
file(GLOB modules CONFIGURE_DEPENDS runtime/bindings/python/gemcut/*.py)
foreach(path ${modules} ${lib} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  get_filename_component(name ${path} NAME)
  file(CREATE_LINK ${path} ${PROJECT_BINARY_DIR}/python/gemcut/${name} SYMBOLIC)
endforeach()

# ---- Debian's packages -----------------------------------------------------------------------------------------------

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The gemcut project")
set(CPACK_STRIP_FILES ON)
set(CPACK_COMPONENTS_ALL runtime compiler)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_RUNTIME_DESCRIPTION "The gemcut program, libgemcut and its header, which run compiled models.")
set(CPACK_DEBIAN_RUNTIME_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_RUNTIME_PACKAGE_SUGGESTS "gemcut-compiler, libvulkan1")
set(CPACK_DEBIAN_COMPILER_DESCRIPTION "The compiler, which turns checkpoints into compiled models.")
set(CPACK_DEBIAN_COMPILER_PACKAGE_DEPENDS "gemcut-runtime (= ${PROJECT_VERSION})")
set(CPACK_GEMCUT_CODECS ${codec_libraries})
set(CPACK_PROJECT_CONFIG_FILE ${here}/debian_codecs.cmake)
include(CPack)
