#include <mpg123.h>

#include "runtime/media/bytes.h"
#include "runtime/media/decoders.h"
#include "runtime/media/library.h"

namespace gemcut {
namespace {

struct Mpg123Library : CodecLibrary {
  Mpg123Library() : CodecLibrary(library_files::kMpg123) {}
  GEMCUT_IMPORT(mpg123_new);
  GEMCUT_IMPORT(mpg123_delete);
  GEMCUT_IMPORT(mpg123_param);
  GEMCUT_IMPORT(mpg123_open_feed);
  GEMCUT_IMPORT(mpg123_feed);
  GEMCUT_IMPORT(mpg123_read);
  GEMCUT_IMPORT(mpg123_getformat);
  GEMCUT_IMPORT(mpg123_length);
  GEMCUT_IMPORT(mpg123_spf);
  GEMCUT_IMPORT(mpg123_tell_stream);
  GEMCUT_IMPORT(mpg123_strerror);
};

// Zeros, and perhaps an ID3v1 tag.
bool IsMp3Padding(std::string_view rest) {
  rest = BytesAt(rest, rest.find_first_not_of('\0'));
  return rest.empty() || (rest.size() == 128 && rest.starts_with("TAG"));
}

}  // namespace

absl::Status DecodeMp3(std::string_view file, SoundBuilder& sound) {
  ASSIGN_OR_RETURN(const Mpg123Library* mpg, CodecLibrary::Load<Mpg123Library>());
  const std::unique_ptr<mpg123_handle, void (*)(mpg123_handle*)> handle(mpg->mpg123_new(nullptr, nullptr),
                                                                        mpg->mpg123_delete);
  mpg123_handle* decoder = handle.get();
  if (decoder == nullptr) throw std::bad_alloc();
  mpg->mpg123_param(decoder, MPG123_FLAGS, MPG123_QUIET | MPG123_FORCE_FLOAT | MPG123_GAPLESS | MPG123_SKIP_ID3V2, 0);
  if (mpg->mpg123_open_feed(decoder) != MPG123_OK ||
      mpg->mpg123_feed(decoder, UnsignedData(file), file.size()) != MPG123_OK) {
    throw std::bad_alloc();
  }

  long rate = 0;
  int channels = 0, encoding = 0, result = MPG123_OK;
  int64_t declared_frames = 0;  // Only a first frame of the Xing or Info kind declares a length.
  std::vector<float> samples(8192);
  while (result == MPG123_OK || result == MPG123_NEW_FORMAT) {
    size_t bytes = 0;
    result = mpg->mpg123_read(decoder, samples.data(), samples.size() * sizeof(float), &bytes);
    if (bytes > 0) RETURN_IF_ERROR(sound.Add(std::span(samples).first(bytes / sizeof(float)), channels, rate));
    if (result != MPG123_NEW_FORMAT) continue;
    if (sound.frames() < declared_frames) break;  // It took damaged bytes for the start of a frame.
    mpg->mpg123_getformat(decoder, &rate, &channels, &encoding);
    if (encoding != MPG123_ENC_FLOAT_32) return Invalid("needs a libmpg123 that gives floats; convert it to FLAC");
    if (sound.frames() == 0) declared_frames = mpg->mpg123_length(decoder);
    RETURN_IF_ERROR(CheckSoundSize(declared_frames, channels, rate));
  }
  if (declared_frames > 0 && sound.frames() == declared_frames) return absl::OkStatus();  // Tags may follow.
  const bool ends_cleanly = IsMp3Padding(BytesAt(file, mpg->mpg123_tell_stream(decoder)));
  if (result == MPG123_ERR && !ends_cleanly) return DamagedFile("MP3", mpg->mpg123_strerror(decoder));
  if (sound.frames() == 0) return DamagedFile("MP3", "it has no whole frame");
  // An encoder may count the first frame, which holds no sound, in the length.
  const int64_t excused = ends_cleanly ? mpg->mpg123_spf(decoder) : 0;
  if (sound.frames() + excused < declared_frames) return DamagedFile("MP3", "some of its frames are missing");
  return absl::OkStatus();
}

}  // namespace gemcut
