#include "runtime/engine/stepper.h"

#include <algorithm>

#include "runtime/platform/arithmetic.h"
#include "runtime/platform/interrupt.h"

namespace gemcut {
namespace {

int64_t SizeOf(const schema::Buffer& buffer, const StepSizes& step) {
  const int64_t rows = buffer.extent() == schema::Extent::Wanted ? step.wanted : step.rows;
  return RoundUp(rows * (buffer.bytes_per_row() + step.keys * buffer.bytes_per_key()), 64);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Stepper>> Stepper::Create(std::shared_ptr<const Artifact> artifact,
                                                         const Options& options) {
  std::unique_ptr<Stepper> stepper(new Stepper);
  ASSIGN_OR_RETURN(stepper->target_, ChooseCpuTarget(*artifact));
  const schema::Target& target = *stepper->target_;
  ASSIGN_OR_RETURN(stepper->device_, CpuDevice::Load(*artifact, target, options.pool));
  ASSIGN_OR_RETURN(stepper->cache_, KvCache::Create(target, options.sequences, options.context_size));
  const Bytes section = artifact->Read(*artifact->manifest().weights());
  std::vector<Bytes> read_whole;
  for (const schema::Weight* weight : *target.weights()) {
    const Bytes bytes = stepper->weights_.emplace_back(section.subspan(weight->offset(), weight->size()));
    if (weight->access() == schema::Access::Whole) read_whole.push_back(bytes);
    if (weight->access() == schema::Access::SomeRows) ExpectScatteredReads(bytes);
  }
  stepper->device_->Prefault(read_whole);
  stepper->artifact_ = std::move(artifact);
  return stepper;
}

absl::StatusOr<const schema::EntryPoint*> Stepper::FindEntry(std::string_view name) const {
  for (const schema::EntryPoint* entry : *target_->entry_points()) {
    if (entry->name()->str() == name) return entry;
  }
  return Invalid(artifact_->path(), " has no entry point named ", name, "; use a model that generates text");
}

StepSizes Stepper::SizesOf(int64_t rows, int64_t wanted, int64_t length) const {
  return {rows, wanted, RoundUp(length, target_->page_tokens()), cache_.pages_per_sequence()};
}

int64_t Stepper::BufferBytes(const schema::EntryPoint& entry, int64_t rows, int64_t wanted, int64_t length) const {
  const StepSizes step = SizesOf(rows, wanted, length);
  int64_t total = 0;
  for (const schema::Buffer* buffer : *entry.buffers()) total += SizeOf(*buffer, step);
  return total;
}

absl::Status Stepper::PlaceBuffers(const schema::EntryPoint& entry, const StepSizes& step) {
  const int64_t needed = BufferBytes(entry, step.rows, step.wanted, step.keys);
  if (arena_ == nullptr || std::cmp_less(arena_->size(), needed)) {
    ASSIGN_OR_RETURN(arena_, Pages::Reserve(2 * needed));
  }
  buffers_.clear();
  std::byte* next = arena_->data();
  for (const schema::Buffer* buffer : *entry.buffers()) {
    buffers_.push_back(next);
    next += SizeOf(*buffer, step);
  }
  return absl::OkStatus();
}

const void* Stepper::Resolve(const schema::Binding& binding, const Batch& batch) const {
  const uint32_t index = binding.index();
  switch (binding.space()) {
    case schema::Space::Weight:
      return weights_[index].data();
    case schema::Space::Input:  // In the order of schema::Input.
      return std::to_array<const void*>({batch.tokens.data(), batch.positions.data(), batch.sequences.data(),
                                         batch.wanted.data(), batch.states.data(),
                                         batch.rotary_positions.data()})[index];
    case schema::Space::Buffer:
      return buffers_[index];
    case schema::Space::Cache:
      return cache_.storage(index);
    case schema::Space::PageTable:
      return cache_.page_table(index);
  }
  Bug("a binding's space was not checked");
}

absl::StatusOr<float*> Stepper::Run(const schema::EntryPoint& entry, const Batch& batch) {
  const StepSizes step =
      SizesOf(std::ssize(batch.tokens), std::ssize(batch.wanted), std::ranges::max(batch.positions) + 1);
  RETURN_IF_ERROR(PlaceBuffers(entry, step));
  for (int64_t row = 0; row < step.rows; ++row) cache_.Cover(batch.sequences[row], batch.positions[row]);

  std::vector<void*> bindings;
  for (const schema::Dispatch* dispatch : *entry.dispatches()) {
    RETURN_IF_ERROR(CheckInterrupt());
    bindings.clear();
    for (const schema::Binding* binding : *dispatch->bindings()) {
      bindings.push_back(const_cast<void*>(Resolve(*binding, batch)));
    }
    device_->Run(*dispatch, bindings.data(), step);
  }
  return reinterpret_cast<float*>(buffers_[entry.logits()]);
}

}  // namespace gemcut
