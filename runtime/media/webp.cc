#include <webp/demux.h>

#include "runtime/media/bytes.h"
#include "runtime/media/decoders.h"
#include "runtime/media/library.h"
#include "runtime/media/pixels.h"

namespace gemcut {
namespace {

struct WebpLibrary : CodecLibrary {
  WebpLibrary() : CodecLibrary(library_files::kWebp) {}
  GEMCUT_IMPORT(WebPDemuxInternal);
  GEMCUT_IMPORT(WebPDemuxDelete);
  GEMCUT_IMPORT(WebPDemuxGetI);
  GEMCUT_IMPORT(WebPDemuxGetFrame);
  GEMCUT_IMPORT(WebPDemuxGetChunk);
  GEMCUT_IMPORT(WebPDecodeRGBAInto);  // From libwebp, which libwebpdemux loads.
};

}  // namespace

absl::StatusOr<Image> DecodeWebp(std::string_view file) {
  ASSIGN_OR_RETURN(const WebpLibrary* webp, CodecLibrary::Load<WebpLibrary>());
  if (8 + LittleEndian(file.substr(4, 4)) > file.size()) return TruncatedFile("WebP");
  const WebPData data = {UnsignedData(file), file.size()};
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> chunks(
      webp->WebPDemuxInternal(&data, /*allow_partial=*/0, nullptr, WEBP_DEMUX_ABI_VERSION), webp->WebPDemuxDelete);
  WebPIterator frame = {};
  if (chunks == nullptr || webp->WebPDemuxGetFrame(chunks.get(), 1, &frame) == 0)
    return DamagedFile("WebP", "its chunks are malformed");
  const ImageSize size = {webp->WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_WIDTH),
                          webp->WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_HEIGHT)};
  RETURN_IF_ERROR(CheckImageSize(size));

  // An animation's frame may cover only part of the canvas, which starts transparent.
  std::vector<uint8_t> canvas(4 * size.width * size.height);
  const size_t corner = 4 * (frame.y_offset * size.width + frame.x_offset);
  if (corner >= canvas.size() || webp->WebPDecodeRGBAInto(frame.fragment.bytes, frame.fragment.size, &canvas[corner],
                                                          canvas.size() - corner, 4 * size.width) == nullptr) {
    return DamagedFile("WebP", "its pixels are malformed");
  }
  WebPChunkIterator exif = {};
  webp->WebPDemuxGetChunk(chunks.get(), "EXIF", 1, &exif);
  return Upright({size, OverWhite(std::move(canvas))},
                 {reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size});
}

}  // namespace gemcut
