// compile-shaders ARTIFACT PATTERN ROWS...: has the first Vulkan GPU compile each shader that it could run and whose
// name matches, and prints as JSON those and the default launches of a step of each number of rows. It reads no
// weights. An artifact for Metal needs what metal-to-spirv writes beside it.
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>
#include <regex>
#include <set>

#include "runtime/artifact/artifact.h"
#include "runtime/devices/gpu/variant_choice.h"
#include "runtime/devices/vulkan/vulkan.h"
#include "runtime/platform/arithmetic.h"
#include "runtime/platform/file.h"

namespace gemcut {
namespace {

using nlohmann::json;

// Keyed by offset in the code, which identical shaders share.
using Shaders = std::map<uint64_t, const schema::Shader*>;

Shaders CandidateShaders(const schema::Target& target, const GpuTraits& gpu) {
  Shaders shaders;
  for (const schema::Kernel* kernel : *target.kernels()) {
    if (kernel->variants() == nullptr) continue;
    for (const schema::Variant* bound : *kernel->variants()) {
      const int64_t rows = bound->max_rows() == 0 ? INT64_MAX : bound->max_rows();
      for (const schema::Variant* variant : Candidates(*kernel, rows, target, gpu)) {
        for (const schema::Launch* launch : *variant->launches()) {
          const schema::Shader* shader = target.shaders()->Get(launch->shader());
          shaders.emplace(shader->offset(), shader);
        }
      }
    }
  }
  return shaders;
}

// Recording a launch makes its pipeline.
absl::Status Compile(const Shaders& shaders, Gpu& gpu) {
  ASSIGN_OR_RETURN(const auto buffer, gpu.Allocate(kGpuAlignment, GpuBuffer::Place::kDevice));
  for (const auto& [offset, shader] : shaders) {
    const std::vector<GpuRange> bindings(shader->bindings()->size(), {buffer.get(), 0, kGpuAlignment});
    const GpuCommand launch = GpuLaunch{.shader = shader, .bindings = bindings, .blocks = 1, .items = 1};
    RETURN_IF_ERROR(gpu.Record({&launch, 1}).status());
  }
  return absl::OkStatus();
}

absl::Status CompileForMetal(const Shaders& shaders, const std::filesystem::path& folder) {
  std::string code;
  std::vector<flatbuffers::DetachedBuffer> descriptions;
  Shaders translated;
  for (const auto& [offset, original] : shaders) {
    ASSIGN_OR_RETURN(const std::string spirv, ReadFile(folder / Cat(offset), SIZE_MAX));
    schema::ShaderT shader;
    original->UnPackTo(&shader);
    shader.offset = code.size();
    shader.size = spirv.size();
    code += spirv;
    flatbuffers::FlatBufferBuilder builder;
    builder.Finish(schema::Shader::Pack(builder, &shader));
    translated[offset] = flatbuffers::GetRoot<schema::Shader>(descriptions.emplace_back(builder.Release()).data());
  }
  ASSIGN_OR_RETURN(const auto gpu, vulkan::OpenGpu(0, AsBytes(code), {}));
  return Compile(translated, *gpu);
}

// The last of the step's rows is wanted.
json Describe(const schema::Dispatch& dispatch, int64_t step_rows, const schema::Target& target, const GpuTraits& gpu) {
  const schema::Kernel& kernel = *target.kernels()->Get(dispatch.kernel());
  const int64_t rows = RowsOf(dispatch.grid()->extent(), {.rows = step_rows, .wanted = 1});
  json described = {{"kernel", kernel.name()->str()},
                    {"rows", rows},
                    {"products", dispatch.products()},
                    {"products_per_key", dispatch.products_per_key()},
                    {"integer_products", dispatch.integer_products()},
                    {"cache", ""}};
  for (const schema::Binding* binding : *dispatch.bindings()) {
    if (binding->space() == schema::Space::Cache) described["cache"] = binding->type()->str();
  }
  for (const schema::Launch* launch : *Candidates(kernel, rows, target, gpu).front()->launches()) {
    described["launches"].push_back(
        {{"shader", target.shaders()->Get(launch->shader())->offset()},
         {"workgroups", CeilDiv(rows, launch->grid()->rows_per_item()) * launch->grid()->items_per_block()},
         {"rows_per_item", launch->grid()->rows_per_item()},
         {"work", launch->work()},
         {"work_per_key", launch->work_per_key()}});
  }
  return described;
}

json DescribeStep(int64_t rows, const schema::Target& target, const GpuTraits& gpu) {
  json step = json::array();
  for (const schema::EntryPoint* entry : *target.entry_points()) {
    if (entry->kind() != (rows == 1 ? schema::EntryKind::Decode : schema::EntryKind::Prefill)) continue;
    for (const schema::Dispatch* dispatch : *entry->dispatches())
      step.push_back(Describe(*dispatch, rows, target, gpu));
    if (entry->top_k_dispatch() != nullptr) step.push_back(Describe(*entry->top_k_dispatch(), rows, target, gpu));
  }
  return step;
}

absl::Status CompileShaders(std::span<char*> arguments) {
  if (arguments.size() < 3) return Invalid("usage: compile-shaders ARTIFACT PATTERN ROWS...");
  ASSIGN_OR_RETURN(const auto artifact, Artifact::Open(arguments[1]));
  const schema::Target& target = *artifact->manifest().targets()->Get(0);
  const bool is_metal = target.device()->string_view() == "metal";
  if (!target.name()->string_view().empty()) {
    return Invalid(arguments[1], " is not for a GPU alone; compile it with --device vulkan --gpu-memory 100GB");
  }
  ASSIGN_OR_RETURN(const std::vector<GpuTraits> gpus, vulkan::ListGpus());
  GpuTraits traits = gpus.front();
  if (is_metal) traits.matrices = {{8, 8, 8, /*_integers=*/false}};
  RETURN_IF_ERROR(CheckAbilities(target, traits));

  Shaders shaders = CandidateShaders(target, traits);
  const std::regex pattern(arguments[2]);
  std::erase_if(shaders, [&](const auto& one) { return !std::regex_search(one.second->name()->str(), pattern); });
  if (is_metal) {
    RETURN_IF_ERROR(CompileForMetal(shaders, Cat(arguments[1], ".spirv")));
  } else {
    ASSIGN_OR_RETURN(const auto gpu, vulkan::OpenGpu(0, artifact->Read(*target.shader_code()), {}));
    RETURN_IF_ERROR(Compile(shaders, *gpu));
  }

  json report = {{"driver", traits.driver}, {"shaders", json::array()}, {"steps", json::object()}};
  for (const auto& [offset, shader] : shaders) report["shaders"].push_back({offset, shader->name()->str()});
  for (const char* rows : arguments.subspan(3)) report["steps"][rows] = DescribeStep(std::stoll(rows), target, traits);
  std::cout << report << '\n';
  return absl::OkStatus();
}

}  // namespace
}  // namespace gemcut

int main(int argc, char** argv) {
  const absl::Status status = gemcut::CompileShaders(std::span(argv, argc));
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
