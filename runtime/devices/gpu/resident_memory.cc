#include "runtime/devices/gpu/resident_memory.h"

#include <algorithm>

#include "runtime/devices/gpu/weight_loader.h"
#include "runtime/platform/interrupt.h"

namespace gemcut {
namespace {

constexpr int64_t kMostStagedBytes = int64_t{16} << 20;

// Fills one half of a buffer on the host while the GPU empties the other.
class Uploader {
 public:
  Uploader(Gpu& gpu, const GpuBuffer& staging, int64_t half_bytes)
      : gpu_(gpu), staging_(staging), half_bytes_(half_bytes) {}
  Uploader(const Uploader&) = delete;
  Uploader& operator=(const Uploader&) = delete;
  ~Uploader() { Wait().IgnoreError(); }

  absl::Status Copy(const WeightLoader& loader, const schema::Weight& weight, int64_t first, const GpuRange& to) {
    for (int64_t done = 0; done < to.size;) {
      if (filled_ == half_bytes_) RETURN_IF_ERROR(Flush());
      const int64_t size = std::min(to.size - done, half_bytes_ - filled_);
      loader.Read(weight, first + done, std::span(staging_.mapped() + half_ + filled_, size));
      copies_.emplace_back(GpuCopy{{&staging_, half_ + filled_, size}, to.Part(done, size)});
      filled_ += size;
      done += size;
    }
    return absl::OkStatus();
  }

  absl::Status Flush() {
    RETURN_IF_ERROR(CheckInterrupt());
    RETURN_IF_ERROR(Wait());
    ASSIGN_OR_RETURN(auto submission, gpu_.Record(std::exchange(copies_, {})));
    RETURN_IF_ERROR(submission->Start());
    running_ = std::move(submission);
    half_ = half_bytes_ - half_;
    filled_ = 0;
    return absl::OkStatus();
  }

  absl::Status Wait() { return running_ ? std::exchange(running_, nullptr)->Finish() : absl::OkStatus(); }

 private:
  Gpu& gpu_;
  const GpuBuffer& staging_;
  int64_t half_bytes_;
  int64_t half_ = 0, filled_ = 0;
  std::vector<GpuCommand> copies_;
  std::unique_ptr<GpuSubmission> running_;
};

}  // namespace

absl::StatusOr<ResidentMemory> ResidentMemory::Load(Gpu& gpu, MemoryPlan plan, const schema::Target& target,
                                                    const Artifact& artifact, ThreadPool& pool) {
  ASSIGN_OR_RETURN(const WeightLoader loader, WeightLoader::Create(artifact, target, pool));
  ResidentMemory memory;
  memory.target_ = &target;
  memory.plan_ = std::move(plan);
  const bool is_random = artifact.manifest().random_weights();
  bool is_mapped = false, is_written_in_place = false;
  for (const auto& [size, mapped_from, place] : memory.plan_.blocks) {
    // The last page runs on past the section, up to the manifest.
    ASSIGN_OR_RETURN(memory.blocks_.emplace_back(),
                     !mapped_from ? gpu.Allocate(size, place)
                     : is_random  ? gpu.Allocate(size, GpuBuffer::Place::kHost)
                                  : gpu.Wrap(Bytes(artifact.weights().data() + *mapped_from, size)));
    is_mapped |= mapped_from.has_value();
    is_written_in_place |= mapped_from ? is_random : place == GpuBuffer::Place::kHost;
  }
  if (is_written_in_place) {
    RETURN_IF_ERROR(memory.ForEachPiece([&](const schema::Weight& weight, int64_t first, const GpuRange& to) {
      loader.Read(weight, first, std::span(to.buffer->mapped() + to.offset, to.size));
      return CheckInterrupt();
    }));
  }
  if (is_mapped || is_written_in_place || memory.plan_.weight_bytes == 0) return memory;
  // No larger than a block, which is known to be within the GPU's limit.
  const int64_t half =
      std::min(kMostStagedBytes, std::ranges::max(memory.plan_.blocks, {}, &MemoryBlock::size).size) / 2;
  ASSIGN_OR_RETURN(const auto staging, gpu.Allocate(2 * half, GpuBuffer::Place::kHost));
  Uploader uploader(gpu, *staging, half);
  RETURN_IF_ERROR(memory.ForEachPiece([&](const schema::Weight& weight, int64_t first, const GpuRange& to) {
    return uploader.Copy(loader, weight, first, to);
  }));
  RETURN_IF_ERROR(uploader.Flush());
  RETURN_IF_ERROR(uploader.Wait());
  return memory;
}

absl::Status ResidentMemory::ForEachPiece(PieceVisitor visit) const {
  int64_t done = 0;
  for (uint32_t index = 0; index < target_->weights()->size(); ++index) {
    if (target_->weights()->Get(index)->slot_shape() != nullptr) continue;
    int64_t first = 0;
    for (const Piece& piece : Pieces(index)) {
      ReportProgress("weights", std::exchange(done, done + piece.size), plan_.weight_bytes);
      RETURN_IF_ERROR(visit(*target_->weights()->Get(index), std::exchange(first, first + piece.size), RangeOf(piece)));
    }
  }
  ReportProgress("weights", plan_.weight_bytes, plan_.weight_bytes);
  return absl::OkStatus();
}

GpuRange ResidentMemory::Weight(uint32_t index, int64_t unit) const {
  const auto unit_bytes = static_cast<int64_t>(target_->weights()->Get(index)->unit_bytes());
  const Piece& piece = *(std::ranges::upper_bound(Pieces(index), unit, {}, &Piece::first_unit) - 1);
  const int64_t skipped = (unit - piece.first_unit) * unit_bytes;
  return RangeOf(piece).Part(skipped, piece.size - skipped);
}

}  // namespace gemcut
