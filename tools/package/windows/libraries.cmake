# The third-party libraries for Windows, from what tools/scripts/windows_sources.sh gathers. Each is only the files that
# gemcut needs, since the libraries' own builds take several times as long as gemcut's.
set(theirs ${PROJECT_SOURCE_DIR}/build-windows/sources)

include_directories(SYSTEM BEFORE ${theirs}/include ${theirs}/abseil ${theirs}/libmicrohttpd/src/include
  ${theirs}/libzstd/lib ${theirs}/utf8proc ${theirs}/xxhash)
add_compile_definitions(_WIN32_WINNT=0x0A00 WIN32_LEAN_AND_MEAN NOMINMAX NOGDI _FILE_OFFSET_BITS=64
  PCRE2_STATIC UTF8PROC_STATIC)
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-femulated-tls>)  # As GCC built the C++ library.
# Nothing is loaded but Windows's own libraries. A stack is as large as on Linux, and takes memory only as it is used.
add_link_options(-fuse-ld=lld -static -pthread LINKER:--stack,8388608,--no-insert-timestamp)

# their_library(NAME FOLDER FILE...) takes paths within a folder of `theirs`.
function(their_library name folder)
  list(TRANSFORM ARGN PREPEND ${theirs}/${folder}/)
  add_library(${name} STATIC EXCLUDE_FROM_ALL ${ARGN})
  target_compile_options(${name} PRIVATE -w)
  set_target_properties(${name} PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
endfunction()

file(GLOB_RECURSE files RELATIVE ${theirs}/abseil/absl ${theirs}/abseil/absl/*.cc)
list(FILTER files INCLUDE REGEX "^(base|debugging|numeric|profiling|status|strings|synchronization|time|types)/")
list(FILTER files EXCLUDE REGEX "test|benchmark|fuzz|matchers|failure_signal|leak_check|scoped_set_env|bad_any|symbolize")
their_library(abseil abseil/absl ${files})
# Its own way to name functions would make every program load dbghelp.dll.
file(CONFIGURE OUTPUT symbolize.cc CONTENT [[
#include "absl/debugging/symbolize.h"
#include "absl/debugging/symbolize_unimplemented.inc"
]])
target_sources(abseil PRIVATE ${PROJECT_BINARY_DIR}/symbolize.cc)
target_compile_definitions(abseil PRIVATE __CPUID_H)  # clang's <cpuid.h> clashes with MinGW's <intrin.h>.
set_target_properties(abseil PROPERTIES UNITY_BUILD ON)
set(files strings/numbers.cc time/time.cc time/internal/cctz/src/time_zone_posix.cc)  # Their private names clash.
list(TRANSFORM files PREPEND ${theirs}/abseil/absl/)
set_source_files_properties(${files} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

their_library(utf8proc utf8proc utf8proc.c)

their_library(xxhash xxhash xxhash.c)
target_compile_options(xxhash PRIVATE -O2)  # Every weight passes through it.

file(GLOB files RELATIVE ${theirs}/libzstd/lib ${theirs}/libzstd/lib/common/*.c ${theirs}/libzstd/lib/decompress/*.c)
their_library(zstd libzstd/lib ${files})
target_compile_definitions(zstd PRIVATE ZSTD_DISABLE_ASM ZSTD_LEGACY_SUPPORT=0 DYNAMIC_BMI2=0 ZSTD_NO_INTRINSICS)

set(files auto_possess compile context error extuni find_bracket jit_compile match match_data newline ord2utf
  pattern_info script_run string_utils study tables ucd valid_utf xclass)
list(TRANSFORM files REPLACE ".+" "pcre2_\\0.c")
their_library(pcre2 pcre2/src ${files})
configure_file(${theirs}/pcre2/src/pcre2.h.generic ${GENERATED}/pcre2.h COPYONLY)
configure_file(${theirs}/pcre2/src/config.h.generic pcre2/config.h COPYONLY)
configure_file(${theirs}/pcre2/src/pcre2_chartables.c.dist pcre2/chartables.c COPYONLY)
target_sources(pcre2 PRIVATE ${PROJECT_BINARY_DIR}/pcre2/chartables.c)
target_include_directories(pcre2 PRIVATE ${PROJECT_BINARY_DIR}/pcre2 ${theirs}/pcre2/src)
target_compile_definitions(pcre2 PRIVATE HAVE_CONFIG_H HAVE_MEMMOVE PCRE2_CODE_UNIT_WIDTH=8 SUPPORT_JIT SUPPORT_UNICODE)

their_library(microhttpd libmicrohttpd/src/microhttpd connection.c daemon.c internal.c memorypool.c mhd_compat.c
  mhd_itc.c mhd_mono_clock.c mhd_send.c mhd_sockets.c mhd_str.c mhd_threads.c reason_phrase.c response.c sysfdsetsize.c
  tsearch.c)
file(CONFIGURE OUTPUT microhttpd/MHD_config.h CONTENT "")
target_include_directories(microhttpd PRIVATE ${PROJECT_BINARY_DIR}/microhttpd)
target_compile_definitions(microhttpd PRIVATE BUILDING_MHD_LIB MINGW WINDOWS MHD_USE_W32_THREADS _MHD_ITC_SOCKETPAIR
  MHD_USE_GETSOCKNAME NDEBUG "_MHD_static_inline=static inline" _MHD_NORETURN=_Noreturn INLINE_FUNC SIZEOF_SIZE_T=8
  SIZEOF_STRUCT_TIMEVAL_TV_SEC=4 SIZEOF_UINT64_T=8 SIZEOF_UNSIGNED_INT=4 SIZEOF_UNSIGNED_LONG_LONG=8)
foreach(what ASSERT CALLOC GETSOCKNAME INET6 POLL SNPRINTF W32_GMTIME_S __LSEEKI64 __FUNC__ ERRNO_H FCNTL_H INTTYPES_H
    LIMITS_H STDBOOL_H STDDEF_H STDINT_H STDIO_H STDLIB_H STRING_H SYS_STAT_H SYS_TYPES_H TIME_H UNISTD_H WINDOWS_H
    WINSOCK2_H WS2TCPIP_H)
  target_compile_definitions(microhttpd PRIVATE HAVE_${what})
endforeach()

set(common_libraries abseil pcre2 utf8proc xxhash zstd ws2_32)
set(serving_libraries microhttpd ws2_32)
set(program_libraries "")
