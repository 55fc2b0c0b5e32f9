#include <cstdio>  // jpeglib.h needs it first, and jerror.h needs jpeglib.h.

#include <jpeglib.h>

#include <jerror.h>

#include "runtime/media/bytes.h"
#include "runtime/media/decoders.h"
#include "runtime/media/library.h"
#include "runtime/media/pixels.h"

namespace gemcut {
namespace {

// Each scan of a progressive file costs a pass over the image, and may take only a few bytes. Encoders write about ten.
constexpr int kMostScans = 100;

struct JpegLibrary : CodecLibrary {
  JpegLibrary() : CodecLibrary(library_files::kJpeg) {}
  GEMCUT_IMPORT(jpeg_std_error);
  GEMCUT_IMPORT(jpeg_CreateDecompress);
  GEMCUT_IMPORT(jpeg_mem_src);
  GEMCUT_IMPORT(jpeg_set_marker_processor);
  GEMCUT_IMPORT(jpeg_read_header);
  GEMCUT_IMPORT(jpeg_start_decompress);
  GEMCUT_IMPORT(jpeg_read_scanlines);
  GEMCUT_IMPORT(jpeg_destroy_decompress);
};

class JpegReader {
 public:
  explicit JpegReader(const JpegLibrary& library) : library_(library) {
    info_.client_data = this;
    info_.err = library_.jpeg_std_error(&errors_);
    errors_.error_exit = OnError;
    errors_.emit_message = OnMessage;
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { library_.jpeg_destroy_decompress(&info_); }

  absl::StatusOr<Image> Read(std::string_view file) {
    if (!RunsToEnd(escape_, [&] { ReadHeader(file); })) return Failure();
    Image image = {{info_.image_width, info_.image_height}, {}};
    RETURN_IF_ERROR(CheckImageSize(image.size));
    if (!RunsToEnd(escape_, [&] { ReadRows(image.rgb); })) return Failure();
    return Upright(std::move(image), exif_);
  }

 private:
  [[noreturn]] static void OnError(j_common_ptr info) {
    std::longjmp(static_cast<JpegReader*>(info->client_data)->escape_, 1);
  }

  // After these warnings, libjpeg would make up pixels. The others, such as for stray bytes, come from sound files too.
  static void OnMessage(j_common_ptr info, int /*level*/) {
    const int code = info->err->msg_code;
    if (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC)
      OnError(info);
  }

  static void OnProgress(j_common_ptr info) {
    if (static_cast<JpegReader*>(info->client_data)->info_.input_scan_number > kMostScans) OnError(info);
  }

  // jpeg_save_markers would take time quadratic in the number of markers.
  static boolean OnApp1Marker(j_decompress_ptr info) {
    const std::string_view rest(reinterpret_cast<const char*>(info->src->next_input_byte), info->src->bytes_in_buffer);
    const uint64_t length = std::max<uint64_t>(BigEndian(rest.substr(0, 2)), 2);
    const std::string_view contents = BytesAt(rest, 2, length - 2);
    std::string_view& exif = static_cast<JpegReader*>(info->client_data)->exif_;
    if (exif.empty() && contents.starts_with("Exif")) exif = contents;
    info->src->skip_input_data(info, length);
    return TRUE;
  }

  void ReadHeader(std::string_view file) {
    library_.jpeg_CreateDecompress(&info_, JPEG_LIB_VERSION, sizeof info_);
    info_.progress = &progress_;
    library_.jpeg_mem_src(&info_, UnsignedData(file), file.size());
    library_.jpeg_set_marker_processor(&info_, JPEG_APP0 + 1, OnApp1Marker);
    library_.jpeg_read_header(&info_, TRUE);
  }

  void ReadRows(std::vector<uint8_t>& rgb) {
    const bool is_cmyk = info_.out_color_space == JCS_CMYK;
    if (!is_cmyk) info_.out_color_space = JCS_RGB;
    library_.jpeg_start_decompress(&info_);
    const size_t width = info_.output_width;
    rgb.reserve(3 * width * info_.output_height);
    inks_.resize(is_cmyk ? 4 * width : 0);
    while (info_.output_scanline < info_.output_height) {
      rgb.resize(rgb.size() + 3 * width);
      uint8_t* out = &rgb[rgb.size() - 3 * width];
      JSAMPROW row = is_cmyk ? inks_.data() : out;
      library_.jpeg_read_scanlines(&info_, &row, 1);
      // As in Pillow, inks are taken to be inverted, as Adobe writes them, and no colour profile applies.
      for (size_t at = 0; at < inks_.size(); at += 4) {
        for (size_t c = 0; c < 3; ++c) *out++ = (inks_[at + c] * inks_[at + 3] + 127) / 255;
      }
    }
  }

  absl::Status Failure() {
    if (info_.input_scan_number > kMostScans)
      return Invalid("is a JPEG file of more than the limit of ", kMostScans, " scans; save it again");
    if (errors_.msg_code == JWRN_JPEG_EOF) return TruncatedFile("JPEG");
    if (errors_.msg_code == JERR_IMAGE_TOO_BIG)
      RETURN_IF_ERROR(CheckImageSize({info_.image_width, info_.image_height}));
    std::array<char, JMSG_LENGTH_MAX> message = {};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&info_), message.data());
    if (errors_.msg_code == JERR_BAD_PRECISION || errors_.msg_code == JERR_SOF_UNSUPPORTED)
      return Invalid("is a kind of JPEG that gemcut does not read (", message.data(), "); convert it to PNG");
    return DamagedFile("JPEG", message.data());
  }

  const JpegLibrary& library_;
  jpeg_decompress_struct info_ = {};
  jpeg_error_mgr errors_ = {};
  jpeg_progress_mgr progress_ = {.progress_monitor = OnProgress};
  std::jmp_buf escape_ = {};
  std::string_view exif_;
  std::vector<uint8_t> inks_;  // A row of CMYK.
};

}  // namespace

absl::StatusOr<Image> DecodeJpeg(std::string_view file) {
  ASSIGN_OR_RETURN(const JpegLibrary* library, CodecLibrary::Load<JpegLibrary>());
  return JpegReader(*library).Read(file);
}

}  // namespace gemcut
