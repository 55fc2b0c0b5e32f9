#include "runtime/devices/gpu/weight_loader.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "runtime/artifact/entry_points.h"
#include "runtime/artifact/format.h"
#include "runtime/artifact/random_weights.h"
#include "runtime/devices/cpu/image.h"
#include "runtime/platform/arithmetic.h"
#include "runtime/platform/cpu.h"
#include "runtime/platform/kernel_call.h"
#include "runtime/platform/options.h"

namespace gemcut {
namespace {

void RepackItem(const std::byte* kernel, Bytes stored, int64_t item, std::byte* out) {
  std::array<void*, RepackBindings::kCount> bindings;
  bindings[RepackBindings::kStored] = const_cast<std::byte*>(stored.data());
  bindings[RepackBindings::kItem] = out;
  CallKernel(kernel, bindings.data(), nullptr, item, nullptr);
}

}  // namespace

absl::StatusOr<WeightLoader> WeightLoader::Create(const Artifact& artifact, const schema::Target& target,
                                                  ThreadPool& pool) {
  WeightLoader loader(artifact, pool);
  if (!RepacksWeights(target)) return loader;
  for (const schema::Repacker* repacker : OrEmpty(artifact.manifest().repackers())) {
    if (repacker->architecture()->str() != HostArchitecture()) continue;
    ASSIGN_OR_RETURN(loader.image_, LoadImage(artifact.Read(*repacker->image())));
    for (const uint64_t address : *repacker->addresses()) {
      if (address >= loader.image_->size()) {
        return absl::DataLossError(Cat(artifact.path(), " has a kernel outside its image; recompile it"));
      }
      loader.kernels_.push_back(loader.image_->data() + address);
    }
    return loader;
  }
  return absl::FailedPreconditionError(Cat(artifact.path(), " has no code to repack its weights on ",
                                           HostArchitecture(), "; recompile the checkpoint with ",
                                           OptionSetTo(Option::kCompileDevice, target.device()->str())));
}

void WeightLoader::Read(const schema::Weight& weight, int64_t offset, std::span<std::byte> out) const {
  if (weight.repacking() == nullptr) return ReadWeight(*artifact_, weight, offset, out);
  Repack(weight, offset, out);
}

void WeightLoader::Repack(const schema::Weight& weight, int64_t offset, std::span<std::byte> out) const {
  const schema::Repacking& repacking = *weight.repacking();
  const std::byte* kernel = kernels_[repacking.kernel()];
  const Bytes stored = artifact_->weights().subspan(weight.offset(), repacking.stored_size());
  const auto item_bytes = static_cast<int64_t>(repacking.item_bytes());
  const int64_t end = offset + std::ssize(out), first_item = offset / item_bytes;
  pool_->Run(CeilDiv(end, item_bytes) - first_item, [&](int64_t index, int /*thread*/) {
    const int64_t item = first_item + index, start = item * item_bytes;
    const int64_t from = std::max(start, offset), size = std::min(start + item_bytes, end) - from;
    if (size == item_bytes) return RepackItem(kernel, stored, item, &out[from - offset]);
    std::vector<std::byte> whole(item_bytes);  // An end of the range cuts this item.
    RepackItem(kernel, stored, item, whole.data());
    std::memcpy(&out[from - offset], &whole[from - start], size);
  });
  if (std::cmp_equal(end, weight.size())) Unfault(stored);
}

}  // namespace gemcut
