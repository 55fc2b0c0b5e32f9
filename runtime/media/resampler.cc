#include "runtime/media/resampler.h"

#include <soxr.h>

#include <array>
#include <mutex>

#include "runtime/media/library.h"

namespace gemcut {
namespace {

struct SoxrLibrary : CodecLibrary {
  SoxrLibrary() : CodecLibrary(library_files::kSoxr) {}
  GEMCUT_IMPORT(soxr_quality_spec);
  GEMCUT_IMPORT(soxr_create);
  GEMCUT_IMPORT(soxr_process);
  GEMCUT_IMPORT(soxr_delete);
};

// soxr's resamplers share FFT tables, which only some of its builds guard. Each call is short.
std::mutex soxr_mutex;

absl::Status SoxrFailure(soxr_error_t error) {
  return absl::ResourceExhaustedError(Cat("could not be resampled (", error, "); free some memory"));
}

}  // namespace

absl::StatusOr<Resampler> Resampler::Create(int from_rate, int to_rate) {
  ASSIGN_OR_RETURN(const SoxrLibrary* library, CodecLibrary::Load<SoxrLibrary>());
  const soxr_quality_spec_t quality = library->soxr_quality_spec(SOXR_HQ, 0);
  soxr_error_t error = nullptr;
  const std::scoped_lock lock(soxr_mutex);
  State state(library->soxr_create(from_rate, to_rate, 1, &error, nullptr, &quality, nullptr), library->soxr_delete);
  if (error != nullptr) return SoxrFailure(error);
  return Resampler(std::move(state));
}

absl::Status Resampler::Push(std::span<const float> samples, std::vector<float>& out) {
  while (!samples.empty()) {
    ASSIGN_OR_RETURN(const auto counts, Process(samples.data(), samples.size(), out));
    samples = samples.subspan(counts.first);
  }
  return absl::OkStatus();
}

absl::Status Resampler::Flush(std::vector<float>& out) {
  while (true) {
    ASSIGN_OR_RETURN(const auto counts, Process(nullptr, 0, out));
    if (counts.second == 0) return absl::OkStatus();
  }
}

absl::StatusOr<std::pair<size_t, size_t>> Resampler::Process(const float* samples, size_t count,
                                                             std::vector<float>& out) {
  ASSIGN_OR_RETURN(const SoxrLibrary* library, CodecLibrary::Load<SoxrLibrary>());
  std::array<float, 4096> buffer;
  size_t taken = 0, made = 0;
  const std::scoped_lock lock(soxr_mutex);
  if (soxr_error_t error =
          library->soxr_process(state_.get(), samples, count, &taken, buffer.data(), buffer.size(), &made)) {
    return SoxrFailure(error);
  }
  out.insert(out.end(), buffer.begin(), buffer.begin() + made);
  return std::pair(taken, made);
}

}  // namespace gemcut
