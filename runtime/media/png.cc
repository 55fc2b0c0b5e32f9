#include <png.h>

#include "runtime/media/bytes.h"
#include "runtime/media/decoders.h"
#include "runtime/media/library.h"
#include "runtime/media/pixels.h"

namespace gemcut {
namespace {

struct PngLibrary : CodecLibrary {
  PngLibrary() : CodecLibrary(library_files::kPng) {}
  GEMCUT_IMPORT(png_create_read_struct);
  GEMCUT_IMPORT(png_create_info_struct);
  GEMCUT_IMPORT(png_destroy_read_struct);
  GEMCUT_IMPORT(png_get_error_ptr);
  GEMCUT_IMPORT(png_set_read_fn);
  GEMCUT_IMPORT(png_set_keep_unknown_chunks);
  GEMCUT_IMPORT(png_read_info);
  GEMCUT_IMPORT(png_set_expand);
  GEMCUT_IMPORT(png_set_strip_16);
  GEMCUT_IMPORT(png_set_gray_to_rgb);
  GEMCUT_IMPORT(png_set_interlace_handling);
  GEMCUT_IMPORT(png_read_update_info);
  GEMCUT_IMPORT(png_get_rowbytes);
  GEMCUT_IMPORT(png_read_row);
  GEMCUT_IMPORT(png_read_end);
  GEMCUT_IMPORT(png_get_eXIf_1);
};

class PngReader {
 public:
  PngReader(const PngLibrary& library, std::string_view file) : library_(library), rest_(file) {}
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { library_.png_destroy_read_struct(&png_, &info_, nullptr); }

  absl::StatusOr<Image> Read(ImageSize size) {
    Image image = {size, {}};
    if (!RunsToEnd(escape_, [&] { ReadRows(image); })) return failure_;
    if (std::ssize(image.rgb) == 4 * size.width * size.height) image.rgb = OverWhite(std::move(image.rgb));
    png_uint_32 exif_bytes = 0;
    png_bytep exif = nullptr;
    library_.png_get_eXIf_1(png_, info_, &exif_bytes, &exif);
    return Upright(std::move(image), {reinterpret_cast<const char*>(exif), exif_bytes});
  }

 private:
  static PngReader& Of(png_structp png) {
    return *static_cast<PngReader*>((*CodecLibrary::Load<PngLibrary>())->png_get_error_ptr(png));
  }

  [[noreturn]] static void OnError(png_structp png, const char* message) {
    PngReader& reader = Of(png);
    reader.failure_ = DamagedFile("PNG", message);
    std::longjmp(reader.escape_, 1);
  }

  static void OnRead(png_structp png, png_bytep out, size_t count) {
    PngReader& reader = Of(png);
    if (count > reader.allowance_) OnError(png, "it has more data than pixels");
    reader.allowance_ -= count;
    if (TakeBytes(reader.rest_, out, count) < count) OnError(png, "it ends too soon");
  }

  void ReadHeader() {
    png_ = library_.png_create_read_struct(PNG_LIBPNG_VER_STRING, this, OnError, [](png_structp, const char*) {});
    info_ = library_.png_create_info_struct(png_);
    if (info_ == nullptr) throw std::bad_alloc();
    library_.png_set_read_fn(png_, nullptr, OnRead);
    // This leaves the pixels, the palette, tRNS and eXIf. Text and colour profiles could inflate to any size.
    library_.png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    library_.png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_AS_DEFAULT, UnsignedData("eXIf"), 1);
    library_.png_read_info(png_, info_);
  }

  // Gives RGB or RGBA. Of 16 bits it keeps the upper 8, as Pillow does.
  void ReadRows(Image& image) {
    ReadHeader();
    library_.png_set_expand(png_);
    library_.png_set_strip_16(png_);
    library_.png_set_gray_to_rgb(png_);
    const int passes = library_.png_set_interlace_handling(png_);
    library_.png_read_update_info(png_, info_);
    const size_t row_bytes = library_.png_get_rowbytes(png_, info_);
    image.rgb.reserve(row_bytes * image.size.height);
    for (int pass = 0; pass < passes; ++pass) {
      for (int64_t y = 0; y < image.size.height; ++y) {
        if (pass == 0) image.rgb.resize((y + 1) * row_bytes);
        allowance_ = 4 * row_bytes + (128 << 10);
        library_.png_read_row(png_, &image.rgb[y * row_bytes], nullptr);
      }
    }
    allowance_ = rest_.size() + (128 << 10);
    library_.png_read_end(png_, info_);  // eXIf may follow the pixels.
  }

  const PngLibrary& library_;
  std::string_view rest_;
  // How much more libpng may read. With the last row it inflates all the data that is left, which could take minutes.
  size_t allowance_ = SIZE_MAX;
  png_structp png_ = nullptr;
  png_infop info_ = nullptr;
  std::jmp_buf escape_ = {};
  absl::Status failure_;
};

}  // namespace

absl::StatusOr<Image> DecodePng(std::string_view file) {
  if (file.size() < 24) return TruncatedFile("PNG");
  if (file.substr(12, 4) != "IHDR") return DamagedFile("PNG", "it does not start with a header");
  const ImageSize size = {static_cast<int64_t>(BigEndian(file.substr(16, 4))),
                          static_cast<int64_t>(BigEndian(file.substr(20, 4)))};
  RETURN_IF_ERROR(CheckImageSize(size));
  ASSIGN_OR_RETURN(const PngLibrary* library, CodecLibrary::Load<PngLibrary>());
  return PngReader(*library, file).Read(size);
}

}  // namespace gemcut
