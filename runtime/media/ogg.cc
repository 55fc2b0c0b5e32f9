#define OV_EXCLUDE_STATIC_CALLBACKS
#include <opusfile.h>
#include <vorbis/vorbisfile.h>

#include "runtime/media/bytes.h"
#include "runtime/media/decoders.h"
#include "runtime/media/library.h"

namespace gemcut {
namespace {

// Files joined end to end make a chain. Each link costs a decoder's tables.
constexpr int kMostOggStreams = 64;

struct OggLibrary : CodecLibrary {
  OggLibrary() : CodecLibrary(library_files::kOgg) {}
  GEMCUT_IMPORT(ogg_sync_init);
  GEMCUT_IMPORT(ogg_sync_clear);
  GEMCUT_IMPORT(ogg_sync_buffer);
  GEMCUT_IMPORT(ogg_sync_wrote);
  GEMCUT_IMPORT(ogg_sync_pageseek);
  GEMCUT_IMPORT(ogg_page_bos);
  GEMCUT_IMPORT(ogg_page_eos);
};

struct VorbisLibrary : CodecLibrary {
  VorbisLibrary() : CodecLibrary(library_files::kVorbis) {}
  GEMCUT_IMPORT(ov_open_callbacks);
  GEMCUT_IMPORT(ov_clear);
  GEMCUT_IMPORT(ov_info);
  GEMCUT_IMPORT(ov_pcm_total);
  GEMCUT_IMPORT(ov_read_float);
};

struct OpusLibrary : CodecLibrary {
  OpusLibrary() : CodecLibrary(library_files::kOpus) {}
  GEMCUT_IMPORT(op_open_memory);
  GEMCUT_IMPORT(op_free);
  GEMCUT_IMPORT(op_channel_count);
  GEMCUT_IMPORT(op_pcm_total);
  GEMCUT_IMPORT(op_read_float);
};

// The decoders pass over a damaged or partial page at either end in silence, so this checks every page first. Gives the
// links of its chain, without any tag that follows the last. Some recorders never mark a page as the last, so that is
// no damage.
absl::StatusOr<std::vector<std::string_view>> CheckedOggLinks(std::string_view file) {
  ASSIGN_OR_RETURN(const OggLibrary* ogg, CodecLibrary::Load<OggLibrary>());
  ogg_sync_state state;
  ogg->ogg_sync_init(&state);
  const std::unique_ptr<ogg_sync_state, int (*)(ogg_sync_state*)> clear(&state, ogg->ogg_sync_clear);
  char* buffer = ogg->ogg_sync_buffer(&state, file.size());
  if (buffer == nullptr) throw std::bad_alloc();
  ogg->ogg_sync_wrote(&state, file.copy(buffer, file.size()));

  int streams = 0;
  bool has_ended = false, is_past_first_pages = false;
  size_t start = 0, checked = 0;
  std::vector<std::string_view> links;
  while (checked < file.size() && (!has_ended || file.substr(checked).starts_with("OggS"))) {
    ogg_page page;
    const long bytes = ogg->ogg_sync_pageseek(&state, &page);
    if (bytes == 0) return TruncatedFile("Ogg");
    if (bytes < 0) return DamagedFile("Ogg", "a page's checksum is wrong");
    const bool is_first_page = ogg->ogg_page_bos(&page) != 0;
    if (is_first_page && ++streams > kMostOggStreams)
      return Invalid("joins more than the limit of ", kMostOggStreams, " Ogg streams; convert it to one");
    if (is_first_page && is_past_first_pages) {
      links.push_back(file.substr(start, checked - start));
      start = checked;
    }
    is_past_first_pages = !is_first_page;
    has_ended = ogg->ogg_page_eos(&page) != 0;
    checked += bytes;
  }
  links.push_back(file.substr(start, checked - start));
  return links;
}

struct VorbisSource {
  std::string_view file;
  int64_t position = 0;

  static size_t Read(void* out, size_t size, size_t count, void* context) {
    VorbisSource& source = *static_cast<VorbisSource*>(context);
    const size_t bytes = BytesAt(source.file, source.position).copy(static_cast<char*>(out), size * count);
    source.position += bytes;
    errno = 0;  // vorbisfile tells the end from a failure by it.
    return bytes / size;
  }

  static int Seek(void* context, ogg_int64_t offset, int whence) {
    VorbisSource& source = *static_cast<VorbisSource*>(context);
    if (whence != SEEK_SET) offset += whence == SEEK_CUR ? source.position : std::ssize(source.file);
    if (offset < 0) return -1;
    source.position = offset;
    return 0;
  }

  static long Tell(void* context) { return static_cast<VorbisSource*>(context)->position; }
};

absl::Status DecodeVorbisLink(std::string_view pages, SoundBuilder& sound) {
  ASSIGN_OR_RETURN(const VorbisLibrary* vorbis, CodecLibrary::Load<VorbisLibrary>());
  VorbisSource source = {pages};
  OggVorbis_File decoder;
  const ov_callbacks callbacks = {VorbisSource::Read, VorbisSource::Seek, nullptr, VorbisSource::Tell};
  if (vorbis->ov_open_callbacks(&source, &decoder, nullptr, 0, callbacks) != 0)
    return DamagedFile("Ogg", "its Vorbis headers are malformed");
  const std::unique_ptr<OggVorbis_File, int (*)(OggVorbis_File*)> clear(&decoder, vorbis->ov_clear);
  const vorbis_info* first = vorbis->ov_info(&decoder, 0);
  RETURN_IF_ERROR(CheckSoundSize(vorbis->ov_pcm_total(&decoder, -1), first->channels, first->rate));

  std::vector<float> samples;
  while (true) {
    float** channels = nullptr;
    int link = 0;
    const long frames = vorbis->ov_read_float(&decoder, &channels, 4096, &link);
    if (frames == 0) return absl::OkStatus();
    if (frames < 0) return DamagedFile("Ogg", "some of its packets are missing or malformed");
    const vorbis_info& info = *vorbis->ov_info(&decoder, link);
    samples.resize(frames * info.channels);
    for (int c = 0; c < info.channels; ++c) {
      for (long i = 0; i < frames; ++i) samples[i * info.channels + c] = channels[c][i];
    }
    RETURN_IF_ERROR(sound.Add(samples, info.channels, info.rate));
  }
}

absl::Status DecodeOpusLink(std::string_view pages, SoundBuilder& sound) {
  constexpr int kRate = 48000;  // Whatever the rate of the recording was.
  ASSIGN_OR_RETURN(const OpusLibrary* opus, CodecLibrary::Load<OpusLibrary>());
  int error = 0;
  const std::unique_ptr<OggOpusFile, void (*)(OggOpusFile*)> decoder(
      opus->op_open_memory(UnsignedData(pages), pages.size(), &error), opus->op_free);
  if (error == OP_EIMPL)
    return Invalid("is Opus with a layout of channels that gemcut does not read; convert it to mono");
  if (decoder == nullptr) return DamagedFile("Ogg", "its Opus headers or times are malformed");
  RETURN_IF_ERROR(
      CheckSoundSize(opus->op_pcm_total(decoder.get(), -1), opus->op_channel_count(decoder.get(), 0), kRate));

  std::vector<float> samples(8192);
  while (true) {
    int link = 0;
    const int frames = opus->op_read_float(decoder.get(), samples.data(), samples.size(), &link);
    if (frames == 0) return absl::OkStatus();
    if (frames < 0) return DamagedFile("Ogg", "some of its packets are missing or malformed");
    const int channels = opus->op_channel_count(decoder.get(), link);
    RETURN_IF_ERROR(sound.Add(std::span(samples).first(frames * channels), channels, kRate));
  }
}

// Each link is opened alone. Given a chain with a damaged link, vorbisfile leaks memory.
absl::Status DecodeLinks(std::string_view file, SoundBuilder& sound, decltype(DecodeOpusLink) decode) {
  ASSIGN_OR_RETURN(const std::vector<std::string_view> links, CheckedOggLinks(file));
  for (const std::string_view link : links) RETURN_IF_ERROR(decode(link, sound));
  return absl::OkStatus();
}

}  // namespace

absl::Status DecodeVorbis(std::string_view file, SoundBuilder& sound) {
  return DecodeLinks(file, sound, DecodeVorbisLink);
}
absl::Status DecodeOpus(std::string_view file, SoundBuilder& sound) { return DecodeLinks(file, sound, DecodeOpusLink); }

}  // namespace gemcut
