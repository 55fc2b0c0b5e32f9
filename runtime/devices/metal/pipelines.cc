#include "runtime/devices/metal/pipelines.h"

#include <random>

#include "runtime/devices/gpu/pipeline_files.h"
#include "runtime/devices/metal/api.h"
#include "runtime/platform/interrupt.h"
#include "runtime/platform/options.h"
#include "runtime/platform/shared_files.h"

namespace gemcut::metal {
namespace {

Id UrlOf(const std::filesystem::path& file) {
  Id path = String(file.string());  // Null if it is not UTF-8.
  return path == nullptr ? nullptr : url::kOfFile(Class("NSURL"), path);
}

// Makes an empty archive if `from` is null.
Owned OpenArchive(Id gpu, Id from) {
  const Owned wish = New("MTLBinaryArchiveDescriptor");
  if (from != nullptr) archive_wish::kSetUrl(wish.get(), from);
  return Owned(device::kNewArchive(gpu, wish.get(), nullptr));
}

}  // namespace

Pipelines::Pipelines(Id gpu, const GpuTraits& traits, Bytes code, const std::filesystem::path& folder)
    : gpu_(gpu), label_(traits.label()), code_(code) {
  if (folder.empty()) return;
  const Pool pool;
  file_ = PipelineFile(folder, Cat(traits.name, traits.driver), code);
  if (std::error_code ignored; std::filesystem::exists(file_, ignored)) archive_ = OpenArchive(gpu, UrlOf(file_));
  if (archive_.get() == nullptr) archive_ = OpenArchive(gpu, nullptr);
}

Pipelines::~Pipelines() {
  if (!has_grown_ || !MakeFolder(file_.parent_path()).ok()) return;
  const Pool pool;
  const std::filesystem::path partial = Cat(file_, ".", std::random_device()(), ".partial");
  std::error_code ignored;
  if (Id to = UrlOf(partial); to != nullptr && archive::kSave(archive_.get(), to, nullptr))
    std::filesystem::rename(partial, file_, ignored);
  std::filesystem::remove(partial, ignored);
  RemoveOldPipelineFiles(file_.parent_path());
}

Owned Pipelines::Build(Id wish, Id* error) {
  if (archive_.get() != nullptr) {
    pipeline_wish::kSetArchives(wish, array::kWithObject(Class("NSArray"), archive_.get()));
    if (Id kept = device::kNewPipeline(gpu_, wish, kPipelineOptionFailOnBinaryArchiveMiss, nullptr, nullptr))
      return Owned(kept);
    has_grown_ |= archive::kAdd(archive_.get(), wish, nullptr);
  }
  return Owned(device::kNewPipeline(gpu_, wish, kPipelineOptionNone, nullptr, error));
}

absl::StatusOr<Owned> Pipelines::Compile(const schema::Shader& shader) {
  const Pool pool;
  const auto failure = [&](const std::string& reason) {
    return absl::InternalError(Cat(label_, " cannot run the shader ", shader.name()->str(), ": ", reason,
                                   "; please report it, and ", UseCpuRemedy()));
  };
  const Owned options = New("MTLCompileOptions");
  compile_options::kSetFastMath(options.get(), false);
  compile_options::kSetVersion(options.get(), kLanguageVersion3_0);
  Id source = String(std::string(AsText(code_.subspan(shader.offset(), shader.size()))));
  if (source == nullptr) return failure("its source is not text");
  Id error = nullptr;
  const Owned compiled(device::kNewLibrary(gpu_, source, options.get(), &error));
  if (compiled.get() == nullptr) return failure(Description(error));
  const Owned function(library::kNewFunction(compiled.get(), String(kMetalKernelName)));
  if (function.get() == nullptr) return failure("it has no kernel");

  const Owned wish = New("MTLComputePipelineDescriptor");
  pipeline_wish::kSetFunction(wish.get(), function.get());
  pipeline_wish::kSetMaxThreads(wish.get(), shader.threads());
  Owned built = Build(wish.get(), &error);
  if (built.get() == nullptr) return failure(Description(error));
  const uint64_t width = pipeline::kWidth(built.get()), threads = pipeline::kMaxThreads(built.get());
  if (width == shader.subgroup_size() && threads >= shader.threads()) return built;
  return failure(Cat("it needs ", shader.threads(), " threads in groups of ", shader.subgroup_size(), ", and got ",
                     threads, " in groups of ", width));
}

absl::StatusOr<Id> Pipelines::Get(const schema::Shader& shader) {
  Owned& known = pipelines_[shader.offset()];
  if (known.get() == nullptr) {
    RETURN_IF_ERROR(CheckInterrupt());
    ASSIGN_OR_RETURN(known, Compile(shader));
  }
  return known.get();
}

}  // namespace gemcut::metal
