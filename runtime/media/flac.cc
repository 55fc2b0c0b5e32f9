#include <FLAC/stream_decoder.h>

#include <cmath>

#include "runtime/media/bytes.h"
#include "runtime/media/decoders.h"
#include "runtime/media/library.h"

namespace gemcut {
namespace {

struct FlacLibrary : CodecLibrary {
  FlacLibrary() : CodecLibrary(library_files::kFlac) {}
  GEMCUT_IMPORT(FLAC__stream_decoder_new);
  GEMCUT_IMPORT(FLAC__stream_decoder_delete);
  GEMCUT_IMPORT(FLAC__stream_decoder_init_stream);
  GEMCUT_IMPORT(FLAC__stream_decoder_process_until_end_of_stream);
  GEMCUT_IMPORT(FLAC__stream_decoder_get_decode_position);
};

// What libFLAC's callbacks share. The first error ends the decoding.
struct FlacStream {
  const FlacLibrary& library;
  std::string_view file, rest;
  SoundBuilder& sound;
  int64_t declared_frames = 0;     // Zero if the encoder did not know.
  FLAC__uint64 end_of_frames = 0;  // In the file, so far.
  std::vector<float> samples;
  absl::Status status;

  bool has_all_declared() const { return declared_frames > 0 && sound.frames() == declared_frames; }
};

FLAC__StreamDecoderReadStatus OnFlacRead(const FLAC__StreamDecoder*, FLAC__byte* out, size_t* count, void* context) {
  FlacStream& stream = *static_cast<FlacStream*>(context);
  if (!stream.status.ok()) return FLAC__STREAM_DECODER_READ_STATUS_ABORT;
  *count = TakeBytes(stream.rest, out, *count);
  return *count == 0 ? FLAC__STREAM_DECODER_READ_STATUS_END_OF_STREAM : FLAC__STREAM_DECODER_READ_STATUS_CONTINUE;
}

FLAC__StreamDecoderTellStatus OnFlacTell(const FLAC__StreamDecoder*, FLAC__uint64* offset, void* context) {
  const FlacStream& stream = *static_cast<FlacStream*>(context);
  *offset = stream.file.size() - stream.rest.size();
  return FLAC__STREAM_DECODER_TELL_STATUS_OK;
}

void OnFlacMetadata(const FLAC__StreamDecoder*, const FLAC__StreamMetadata* metadata, void* context) {
  FlacStream& stream = *static_cast<FlacStream*>(context);
  if (metadata->type != FLAC__METADATA_TYPE_STREAMINFO) return;
  const FLAC__StreamMetadata_StreamInfo& info = metadata->data.stream_info;
  stream.declared_frames = info.total_samples;
  stream.status.Update(CheckSoundSize(stream.declared_frames, info.channels, info.sample_rate));
}

FLAC__StreamDecoderWriteStatus OnFlacFrame(const FLAC__StreamDecoder* decoder, const FLAC__Frame* frame,
                                           const FLAC__int32* const* channels, void* context) {
  FlacStream& stream = *static_cast<FlacStream*>(context);
  stream.library.FLAC__stream_decoder_get_decode_position(decoder, &stream.end_of_frames);
  const FLAC__FrameHeader& header = frame->header;
  const float scale = std::ldexp(2.0f, -static_cast<int>(header.bits_per_sample));
  stream.samples.resize(header.blocksize * header.channels);
  for (size_t c = 0; c < header.channels; ++c) {
    for (size_t i = 0; i < header.blocksize; ++i) stream.samples[i * header.channels + c] = channels[c][i] * scale;
  }
  if (stream.status.ok()) stream.status = stream.sound.Add(stream.samples, header.channels, header.sample_rate);
  return stream.status.ok() ? FLAC__STREAM_DECODER_WRITE_STATUS_CONTINUE : FLAC__STREAM_DECODER_WRITE_STATUS_ABORT;
}

void OnFlacError(const FLAC__StreamDecoder*, FLAC__StreamDecoderErrorStatus /*error*/, void* context) {
  FlacStream& stream = *static_cast<FlacStream*>(context);
  if (stream.has_all_declared()) return;  // Tags may follow.
  stream.status.Update(DamagedFile("FLAC", "a frame is malformed or incomplete"));
}

}  // namespace

absl::Status DecodeFlac(std::string_view file, SoundBuilder& sound) {
  ASSIGN_OR_RETURN(const FlacLibrary* flac, CodecLibrary::Load<FlacLibrary>());
  FlacStream stream = {.library = *flac, .file = file, .rest = file, .sound = sound};
  const std::unique_ptr<FLAC__StreamDecoder, void (*)(FLAC__StreamDecoder*)> decoder(flac->FLAC__stream_decoder_new(),
                                                                                     flac->FLAC__stream_decoder_delete);
  if (decoder == nullptr || flac->FLAC__stream_decoder_init_stream(
                                decoder.get(), OnFlacRead, nullptr, OnFlacTell, nullptr, nullptr, OnFlacFrame,
                                OnFlacMetadata, OnFlacError, &stream) != FLAC__STREAM_DECODER_INIT_STATUS_OK) {
    throw std::bad_alloc();
  }
  flac->FLAC__stream_decoder_process_until_end_of_stream(decoder.get());
  RETURN_IF_ERROR(stream.status);
  // A clip that ffmpeg copied out of a file keeps that file's declared length, but ends with a whole frame.
  return stream.has_all_declared() || stream.end_of_frames == file.size() ? absl::OkStatus() : TruncatedFile("FLAC");
}

}  // namespace gemcut
