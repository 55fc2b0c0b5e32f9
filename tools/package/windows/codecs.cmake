# gemcut-codecs.dll, which holds the decoders of images and sound. mpg123 and soxr are under the LGPL, which a DLL that
# users can replace satisfies. As in libraries.cmake, each is only the files that gemcut needs, in portable C.
set(configured ${PROJECT_BINARY_DIR}/codecs)
set(codec_headers ${configured} flac/include libjpeg-turbo libogg/include libpng1.6 libsoxr/src libvorbis/include
  libwebp/src mpg123/src/libmpg123 opus/include opusfile/include zlib)
list(TRANSFORM codec_headers PREPEND ${theirs}/ REGEX "^[^/]")
set(codec_definitions FLAC__NO_DLL MPG123_NO_LARGENAME)
target_include_directories(runtime_media SYSTEM PRIVATE ${codec_headers})
target_compile_definitions(runtime_media PRIVATE ${codec_definitions})

add_library(gemcut-codecs MODULE)
set_target_properties(gemcut-codecs PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
target_link_options(gemcut-codecs PRIVATE LINKER:--export-all-symbols)
add_dependencies(gemcut gemcut-codecs)

# codec(NAME FOLDER [TOGETHER STEM...] [APART STEM...] [INCLUDE FOLDER...] [DEFINE MACRO...]) takes paths within a folder
# of `theirs`. To save time, it compiles as one file all those whose private names allow it.
function(codec name folder)
  cmake_parse_arguments(the "" "" "TOGETHER;APART;INCLUDE;DEFINE" ${ARGN})
  foreach(files the_TOGETHER the_APART)
    list(TRANSFORM ${files} REPLACE ".+" "${theirs}/${folder}/\\0.c")
  endforeach()
  list(TRANSFORM the_INCLUDE PREPEND ${theirs}/${folder}/)
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${the_TOGETHER} ${the_APART})
  set_source_files_properties(${the_APART} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_compile_options(${name} PRIVATE -w)
  target_include_directories(${name} PRIVATE ${the_INCLUDE} ${codec_headers})
  target_compile_definitions(${name} PRIVATE NDEBUG ${codec_definitions} ${the_DEFINE})
  target_link_libraries(gemcut-codecs PRIVATE ${name})
endfunction()

# The headers that the libraries' own builds would configure.
block()
  set(VERSION 0)
  set(JPEG_LIB_VERSION 62)
  set(LIBJPEG_TURBO_VERSION_NUMBER 0)
  set(BITS_IN_JSAMPLE 8)
  set(SIZE_T 8)
  set(INLINE inline)
  set(API_VERSION 47)
  set(BUILD_NO_LARGENAME 1)
  set(INCLUDE_STDLIB_H "#include <stdlib.h>")
  set(INCLUDE_SYS_TYPE_H "#include <sys/types.h>")
  foreach(feature D_ARITH_CODING_SUPPORTED MEM_SRCDST_SUPPORTED HAVE_FENV_H HAVE_LRINT HAVE_STDBOOL_H HAVE_STDINT_H
      WITH_CR32 WITH_HI_PREC_CLOCK)
    set(${feature} ON)
  endforeach()
  foreach(template libjpeg-turbo/jconfig.h libjpeg-turbo/jconfigint.h libjpeg-turbo/jversion.h libsoxr/soxr-config.h
      mpg123/src/libmpg123/mpg123.h)
    get_filename_component(header ${template} NAME)
    configure_file(${theirs}/${template}.in ${configured}/${header} @ONLY)
  endforeach()
endblock()
file(READ ${theirs}/libpng1.6/scripts/pnglibconf.h.prebuilt settings)
string(REGEX REPLACE "#define PNG_[A-Z_]*(WRITE|SAVE_INT)[^\n]*" "" settings "${settings}")
file(CONFIGURE OUTPUT ${configured}/pnglibconf.h CONTENT "${settings}" @ONLY)
file(CONFIGURE OUTPUT ${configured}/config.h CONTENT "")  # mpg123's.

codec(jpeg libjpeg-turbo
  TOGETHER jaricom jcomapi jdapimin jdatasrc jdinput jdmarker jerror jmemmgr jutils
  APART jdapistd jdarith jdcoefct jdcolor jddctmgr jdhuff jdmainct jdmaster jdmerge jdphuff jdpostct jdsample
    jidctflt jidctfst jidctint jidctred jmemnobs jquant1 jquant2 jsimd_none)

codec(zlib zlib TOGETHER adler32 crc32 inftrees zutil APART inffast inflate)
codec(png libpng1.6 TOGETHER png pngerror pngget pngmem pngread pngrio pngrtran pngrutil pngset pngtrans)

# With a config.h, even an empty one, it uses no SIMD and no threads.
file(CONFIGURE OUTPUT ${configured}/src/webp/config.h CONTENT "")
codec(webp libwebp/src INCLUDE .. DEFINE HAVE_CONFIG_H
  TOGETHER dec/alpha_dec dec/buffer_dec dec/frame_dec dec/io_dec dec/quant_dec dec/tree_dec dec/vp8_dec dec/vp8l_dec
    dec/webp_dec utils/bit_reader_utils utils/color_cache_utils utils/huffman_utils utils/quant_levels_dec_utils
    utils/random_utils utils/rescaler_utils utils/thread_utils utils/utils
  APART demux/demux dsp/alpha_processing dsp/cpu dsp/dec dsp/dec_clip_tables dsp/filters dsp/lossless dsp/rescaler
    dsp/upsampling dsp/yuv)

codec(flac flac/src INCLUDE libFLAC/include
  DEFINE FLAC__NO_ASM FLAC__HAS_OGG=0 HAVE_FSEEKO HAVE_LROUND HAVE_STDINT_H PACKAGE_VERSION=""
  TOGETHER libFLAC/bitmath libFLAC/bitreader libFLAC/cpu libFLAC/crc libFLAC/fixed libFLAC/format libFLAC/lpc libFLAC/md5
    libFLAC/memory libFLAC/stream_decoder share/win_utf8_io/win_utf8_io)

set(present DIRENT_H INTTYPES_H LIMITS_H STDINT_H STDIO_H STDLIB_H STRERROR STRING_H SYS_STAT_H SYS_TYPES_H UNISTD_H)
list(TRANSFORM present PREPEND HAVE_)
codec(mpg123 mpg123/src INCLUDE . compat
  DEFINE ${present} ACCURATE_ROUNDING GAPLESS IEEE_FLOAT OPT_GENERIC REAL_IS_FLOAT NO_8BIT NO_32BIT NO_DOWNSAMPLE NO_ICY
    NO_ID3V2 NO_MOREINFO NO_NTOM NO_STRING NO_ERRORMSG NO_WARNING SIZEOF_OFF_T=8
  TOGETHER compat/compat compat/compat_str libmpg123/dct64 libmpg123/equalizer libmpg123/format libmpg123/frame
    libmpg123/id3 libmpg123/index libmpg123/libmpg123 libmpg123/parse libmpg123/readers libmpg123/tabinit
  APART libmpg123/layer1 libmpg123/layer2 libmpg123/layer3 libmpg123/optimize libmpg123/synth libmpg123/synth_real)

codec(ogg libogg/src TOGETHER bitwise framing)
codec(vorbis libvorbis/lib
  TOGETHER bitrate block codebook envelope floor0 floor1 info lpc lsp mapping0 mdct registry res0 smallft synthesis vorbisfile
  APART psy sharedbook window)

set(celt bands celt celt_lpc cwrs entcode entdec entenc kiss_fft laplace mathops mdct modes pitch
  quant_bands rate vq)
set(silk CNG LPC_analysis_filter LPC_fit LPC_inv_pred_gain NLSF2A NLSF_decode NLSF_stabilize NLSF_unpack PLC bwexpander
  bwexpander_32 code_signs dec_API decode_core decode_frame decode_indices decode_parameters decode_pitch decode_pulses
  decoder_set_fs gain_quant init_decoder lin2log log2lin pitch_est_tables resampler resampler_private_AR2
  resampler_private_IIR_FIR resampler_private_down_FIR resampler_private_up2_HQ resampler_rom shell_coder sort
  stereo_MS_to_LR stereo_decode_pred sum_sqr_shift table_LSF_cos tables_LTP tables_NLSF_CB_NB_MB tables_NLSF_CB_WB
  tables_gain tables_other tables_pitch_lag tables_pulses_per_block)
list(TRANSFORM celt PREPEND celt/)
list(TRANSFORM silk PREPEND silk/)
codec(opus opus INCLUDE celt silk silk/float DEFINE OPUS_BUILD VAR_ARRAYS HAVE_LRINTF
  TOGETHER ${celt} ${silk} src/opus src/opus_decoder src/opus_multistream src/opus_multistream_decoder
  APART celt/celt_decoder)
codec(opusfile opusfile/src TOGETHER info internal opusfile stream)

codec(soxr libsoxr/src DEFINE SOXR_LIB APART cr cr32 data-io dbesi0 fft4g32 fft4g64 filter soxr)
