#include "runtime/devices/gpu/variant_choice.h"

#include <algorithm>

#include "runtime/platform/options.h"

namespace gemcut {
namespace {

// What the shader needs and the GPU lacks, or nothing.
std::string Lack(const schema::Shader& shader, const GpuTraits& gpu) {
  const auto beyond = [](int64_t needed, const char* what, int64_t limit) {
    return Cat(needed, " ", what, ", where the limit is ", limit);
  };
  if (shader.threads() > gpu.max_threads) return beyond(shader.threads(), "threads", gpu.max_threads);
  if (shader.shared_bytes() > gpu.shared_bytes) {
    return beyond(shader.shared_bytes(), "bytes of shared memory", gpu.shared_bytes);
  }
  if (shader.bindings()->size() > gpu.max_bindings)
    return beyond(shader.bindings()->size(), "buffers", gpu.max_bindings);
  const int64_t subgroup = shader.subgroup_size() != 0 ? shader.subgroup_size() : gpu.subgroup;
  if (shader.subgroups() && (subgroup == 0 || subgroup < gpu.least_subgroup || subgroup > gpu.most_subgroup)) {
    return "subgroups of another size";
  }
  if (shader.integer_dot() && !gpu.integer_dot) return "integer dot products";
  const auto fields = [](const schema::MatrixShape& shape) {
    return std::tuple(shape.m(), shape.n(), shape.k(), shape.integers());
  };
  if (shader.unchecked_matrix_size() != 0 ||
      (shader.matrices() != nullptr && std::ranges::count(gpu.matrices, fields(*shader.matrices()), fields) == 0)) {
    return "cooperative matrices";
  }
  return "";
}

std::string Lack(const schema::Variant& variant, const schema::Target& target, const GpuTraits& gpu) {
  for (const schema::Launch* launch : *variant.launches()) {
    if (std::string lack = Lack(*target.shaders()->Get(launch->shader()), gpu); !lack.empty()) return lack;
  }
  return "";
}

// Whether they are different schedules for the same steps.
bool AreAlternatives(const schema::Variant& a, const schema::Variant& b) {
  return flatbuffers::GetStringView(a.schedule()) != flatbuffers::GetStringView(b.schedule()) &&
         a.batch_invariant() == b.batch_invariant() && (a.batch_invariant() || a.max_rows() == b.max_rows());
}

}  // namespace

std::vector<const schema::Variant*> Candidates(const schema::Kernel& kernel, int64_t rows, const schema::Target& target,
                                               const GpuTraits& gpu) {
  std::vector<const schema::Variant*> candidates;
  for (const schema::Variant* variant : *kernel.variants()) {
    if ((variant->max_rows() != 0 && rows > variant->max_rows()) || !Lack(*variant, target, gpu).empty()) continue;
    const auto is_alternative = [&](const schema::Variant* earlier) { return AreAlternatives(*variant, *earlier); };
    if (std::ranges::all_of(candidates, is_alternative)) candidates.push_back(variant);
  }
  return candidates;
}

const schema::Variant& ChooseVariant(const schema::Kernel& kernel, int64_t rows, const schema::Target& target,
                                     const GpuTraits& gpu, const ScheduleChoice& choice) {
  const std::vector<const schema::Variant*> candidates = Candidates(kernel, rows, target, gpu);
  return *(choice ? choice(kernel, candidates) : candidates.front());
}

absl::Status CheckAbilities(const schema::Target& target, const GpuTraits& gpu) {
  for (const schema::Kernel* kernel : *target.kernels()) {
    const auto* variants = kernel->variants();
    if (IsEmpty(variants) || !Candidates(*kernel, INT64_MAX, target, gpu).empty()) continue;
    return absl::FailedPreconditionError(
        Cat("the kernel ", kernel->name()->str(), " needs ", Lack(*variants->Get(variants->size() - 1), target, gpu),
            " on ", gpu.label(), "; use another GPU, or ", OptionSetTo(Option::kDevice, "cpu")));
  }
  return absl::OkStatus();
}

}  // namespace gemcut
