# The libraries that decode images and sound. Nothing links them: runtime/media loads each when it first needs it, so a
# user who sends only text pays nothing for them. This finds their headers, and the files to load.
set(codecs jpeg png16 webpdemux FLAC mpg123 ogg vorbisfile opusfile soxr)

if(WIN32)
  include(${CMAKE_CURRENT_LIST_DIR}/windows/codecs.cmake)
  foreach(codec ${codecs})
    set(FILE_${codec} gemcut-codecs.dll)
  endforeach()
else()
  pkg_check_modules(codec_packages REQUIRED libjpeg libpng16 libwebpdemux flac libmpg123>=1.27 ogg vorbisfile opusfile soxr)
  target_include_directories(runtime_media SYSTEM PRIVATE ${codec_packages_INCLUDE_DIRS})
  foreach(codec ${codecs})
    find_library(LIBRARY_${codec} ${codec} REQUIRED)
    file(REAL_PATH ${LIBRARY_${codec}} file)
    list(APPEND codec_libraries ${file})
    # The name with the major version, which every compatible release has: libjpeg.so.62, or libjpeg.8.dylib.
    get_filename_component(file ${file} NAME)
    string(REGEX REPLACE "(\\.[0-9]+)(\\.[0-9]+)*" "\\1" FILE_${codec} ${file})
    if(APPLE)  # Its loader does not search Homebrew's folder.
      get_filename_component(folder ${LIBRARY_${codec}} DIRECTORY)
      string(PREPEND FILE_${codec} ${folder}/)
    endif()
  endforeach()
endif()

# auditwheel gathers only the libraries that something links. So a wheel has an empty one that links them all, through
# which their functions are found.
if(SKBUILD AND LINUX)
  file(CONFIGURE OUTPUT codecs.c CONTENT "")
  add_library(gemcut-codecs MODULE ${PROJECT_BINARY_DIR}/codecs.c)
  target_link_libraries(gemcut-codecs PRIVATE -Wl,--no-as-needed ${codec_libraries})
  add_dependencies(runtime_media gemcut-codecs)
  install(TARGETS gemcut-codecs LIBRARY DESTINATION lib COMPONENT runtime)
  foreach(codec ${codecs})
    set(FILE_${codec} $ORIGIN/../lib/libgemcut-codecs.so)
  endforeach()
endif()

configure_file(runtime/media/library_files.h.in ${GENERATED}/runtime/media/library_files.h @ONLY)
