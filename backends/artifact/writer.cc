#include "backends/artifact/writer.h"

#include <zstd.h>

#include "backends/artifact/weight_bytes.h"
#include "backends/gpu/formats/codebooks.h"
#include "backends/weights/weights.h"
#include "llvm/Config/llvm-config.h"
#include "runtime/artifact/format.h"
#include "runtime/platform/arithmetic.h"
#include "runtime/platform/input_log.h"
#include "runtime/platform/interrupt.h"
#include "runtime/platform/system.h"

namespace gemcut {
namespace {

std::string Compressed(std::string_view bytes) {
  constexpr int kLevel = 7;  // Higher ones take seconds, and gain little.
  std::string frame(ZSTD_compressBound(bytes.size()), '\0');
  const size_t size = ZSTD_compress(frame.data(), frame.size(), bytes.data(), bytes.size(), kLevel);
  GEMCUT_CHECK(ZSTD_isError(size) == 0);
  return frame.substr(0, size);
}

// Appends sections to a file, after the room for its header.
class SectionWriter {
 public:
  explicit SectionWriter(AtomicFile& file) : file_(file) {}

  uint64_t end() const { return end_; }
  uint64_t section_size() const { return end_ - start_; }

  void Begin() {
    start_ = end_ = RoundUp(end_, kSectionAlignment);
    checksum_ = {};
  }

  absl::Status Append(Bytes bytes) {
    RETURN_IF_ERROR(CheckInterrupt());
    checksum_.Add(bytes);
    return file_.WriteAt(std::exchange(end_, end_ + bytes.size()), bytes);
  }

  std::unique_ptr<schema::Section> Finish() const {
    return std::make_unique<schema::Section>(start_, section_size(), checksum_.value());
  }

  absl::StatusOr<std::unique_ptr<schema::Section>> Write(Bytes whole) {
    Begin();
    RETURN_IF_ERROR(Append(whole));
    return Finish();
  }

  // Targets with equal code share its section, such as those of a GPU that offloads to each kind of CPU.
  absl::StatusOr<std::unique_ptr<schema::Section>> WriteOnce(std::string_view code, bool compresses = false) {
    if (const auto known = code_.find(code); known != code_.end())
      return std::make_unique<schema::Section>(known->second);
    ASSIGN_OR_RETURN(auto section, Write(AsBytes(compresses ? Compressed(code) : std::string(code))));
    code_[code] = *section;
    return section;
  }

 private:
  AtomicFile& file_;
  uint64_t start_ = 0;
  uint64_t end_ = sizeof(ArtifactHeader);
  RunningChecksum checksum_;
  std::map<std::string_view, schema::Section> code_;
};

Bytes CodebookBytes() { return std::as_bytes(gpu::AllCodebooks()); }

// Its two halves are equal, which leaves nothing to chance.
std::vector<std::byte> CodebookPattern() {
  std::vector<std::byte> pattern;
  for (int half = 0; half < 2; ++half) llvm::append_range(pattern, CodebookBytes());
  return pattern;
}

struct PlacedWeight {
  mlir::Value value;
  uint64_t size = 0;
  bool has_exponents = false;
  std::vector<schema::WeightT*> users = {};
  uint64_t offset = 0;
};

// Gives each weight its place, which the programs that derive it in the same way share. They come in the CPU's order,
// as it reads them from the file. Large ones start on pages, so that a device can map them.
std::vector<PlacedWeight> PlaceWeights(std::vector<Program>& programs) {
  auto in_order = llvm::to_vector(llvm::make_pointer_range(programs));
  const auto is_for_cpu = [](const Program* program) { return program->target.device == "cpu"; };
  std::ranges::rotate(in_order, std::ranges::find_if(in_order, is_for_cpu));
  std::vector<PlacedWeight> placed;
  llvm::StringMap<size_t> numbers;
  for (Program* program : in_order) {
    for (const auto& [value, weight] : llvm::zip(program->weights, program->target.weights)) {
      if (weight->slot_shape) continue;
      const auto [known, is_new] = numbers.try_emplace(value ? DerivationOf(value) : weight->name, placed.size());
      PlacedWeight& place = is_new ? placed.emplace_back(PlacedWeight{value}) : placed[known->second];
      place.size = std::max(place.size, weight->repacking ? weight->repacking->stored_size : weight->size);
      place.has_exponents |= weight->repacking != nullptr;
      place.users.push_back(weight.get());
    }
  }
  uint64_t end = 0;
  for (PlacedWeight& place : placed) {
    place.offset = RoundUp(end, place.size >= 16 * kSectionAlignment ? kSectionAlignment : kWeightAlignment);
    for (schema::WeightT* user : place.users) user->offset = place.offset;
    end = place.offset + place.size;
  }
  return placed;
}

absl::Status WriteWeights(const std::vector<PlacedWeight>& weights, const WeightSource& source,
                          const WriteProgress& progress, SectionWriter& writer) {
  const uint64_t total = weights.empty() ? 0 : weights.back().offset + weights.back().size;
  ThreadPool pool(DefaultThreadCount());
  for (const PlacedWeight& weight : weights) {
    RETURN_IF_ERROR(writer.Append(std::vector<std::byte>(weight.offset - writer.section_size())));
    const auto append = [&](Bytes slice) {
      if (progress) progress(writer.section_size() + slice.size(), total);
      return writer.Append(slice);
    };
    RETURN_IF_ERROR(weight.value ? StreamWeight(weight.value, source, pool, append, weight.has_exponents)
                                 : append(CodebookBytes()));
  }
  return absl::OkStatus();
}

// Weights of one type and size share a pattern.
absl::Status WritePatterns(std::vector<Program>& programs, const ArtifactContents& contents, SectionWriter& writer) {
  llvm::DenseMap<std::pair<mlir::Type, uint32_t>, std::vector<std::byte>> made;
  llvm::StringMap<uint64_t> offsets;
  for (Program& program : programs) {
    for (const auto& [value, weight] : llvm::zip(program.weights, program.target.weights)) {
      if (weight->slot_shape) continue;
      const mlir::Type type = value ? value.getType() : mlir::Type();
      const bool is_matrix = llvm::isa_and_present<ir::MatrixType>(type);
      const float rms = is_matrix ? contents.random_rms.at(weight->name) : 0;
      std::vector<std::byte>& pattern = made[{type, std::bit_cast<uint32_t>(rms)}];
      if (pattern.empty() || !is_matrix)
        pattern = value ? RandomPattern(value, rms, contents.weights) : CodebookPattern();
      const auto [known, is_new] = offsets.try_emplace(AsText(pattern), writer.section_size());
      weight->pattern_offset = known->second;
      weight->pattern_size = pattern.size();
      if (is_new) RETURN_IF_ERROR(writer.Append(pattern));
    }
  }
  return absl::OkStatus();
}

absl::Status WriteTower(const CompiledTower& tower, SectionWriter& writer, schema::TowerT& described) {
  constexpr size_t kSliceBytes = size_t{8} << 20;
  writer.Begin();
  for (size_t done = 0; done < tower.artifact.size(); done += kSliceBytes) {
    RETURN_IF_ERROR(writer.Append(tower.artifact.subspan(done, std::min(kSliceBytes, tower.artifact.size() - done))));
  }
  described = tower.processing;
  described.artifact = std::make_unique<schema::Section>(writer.Finish()->offset(), tower.artifact.size(),
                                                         Checksum(tower.artifact.first(sizeof(ArtifactHeader))));
  return absl::OkStatus();
}

schema::ManifestT StartManifest(const ArtifactContents& contents) {
  schema::ManifestT manifest;
  manifest.compiler = "gemcut " GEMCUT_VERSION ", LLVM " LLVM_VERSION_STRING;
  manifest.profile = contents.profile;
  manifest.why_no_towers = contents.why_no_towers;
  manifest.random_weights = !contents.random_rms.empty();
  manifest.model = std::make_unique<schema::ModelT>(contents.model);
  manifest.generation = std::make_unique<schema::GenerationT>(contents.generation);
  if (contents.embedding) manifest.embedding = std::make_unique<schema::EmbeddingT>(*contents.embedding);
  if (contents.assistant) manifest.assistant = std::make_unique<schema::AssistantT>(*contents.assistant);
  if (contents.defaults) manifest.defaults = std::make_unique<schema::DefaultsT>(*contents.defaults);
  if (contents.adapter_slots) manifest.adapter_slots = std::make_unique<schema::AdapterSlotsT>(*contents.adapter_slots);
  return manifest;
}

std::string FinishManifest(schema::ManifestT& manifest, std::vector<Program>& programs) {
  for (Program& program : programs) Append(manifest.targets) = std::move(program.target);
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(schema::Manifest::Pack(builder, &manifest));
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

}  // namespace

ArtifactContents SyntheticContents(const std::string& name, WeightSource weights) {
  ArtifactContents contents{.weights = std::move(weights), .profile = "{}"};
  contents.model.name = contents.model.family = contents.model.fingerprint = name;
  return contents;
}

absl::Status WriteArtifact(std::vector<Program> programs, const ArtifactContents& contents,
                           const WriteProgress& progress, AtomicFile& file, std::span<const Repacker> repackers) {
  schema::ManifestT manifest = StartManifest(contents);

  SectionWriter writer(file);
  for (Program& program : programs) {
    ASSIGN_OR_RETURN(program.target.image, writer.WriteOnce(program.image));
    if (program.shader_code.empty()) continue;
    // Beside one copy of a small model's weights, the shaders of two GPUs would be much of the file.
    ASSIGN_OR_RETURN(program.target.shader_code,
                     writer.WriteOnce(program.shader_code, /*compresses=*/!repackers.empty()));
  }
  for (const Repacker& repacker : repackers) {
    schema::RepackerT& described = Append(manifest.repackers);
    described.architecture = repacker.architecture;
    described.addresses = repacker.addresses;
    ASSIGN_OR_RETURN(described.image, writer.Write(AsBytes(repacker.image)));
  }
  if (!contents.tokenizer.empty()) {
    ASSIGN_OR_RETURN(manifest.tokenizer, writer.Write(AsBytes(contents.tokenizer)));
  }
  if (!contents.edited_graph.empty()) {
    ASSIGN_OR_RETURN(manifest.edited_graph, writer.Write(AsBytes(contents.edited_graph)));
  }
  writer.Begin();
  const std::vector<PlacedWeight> placed = PlaceWeights(programs);
  RETURN_IF_ERROR(manifest.random_weights ? WritePatterns(programs, contents, writer)
                                          : WriteWeights(placed, contents.weights, progress, writer));
  manifest.weights = writer.Finish();
  for (const CompiledTower& tower : contents.towers)
    RETURN_IF_ERROR(WriteTower(tower, writer, Append(manifest.towers)));
  ASSIGN_OR_RETURN(const auto section, writer.Write(AsBytes(FinishManifest(manifest, programs))));
  const ArtifactHeader header{.file_size = writer.end(), .manifest = *section};
  RETURN_IF_ERROR(file.WriteAt(0, std::as_bytes(std::span(&header, 1))));
  if (const auto changed = InputLog::FirstChange(contents.inputs)) {
    return Invalid(*changed, " changed while the model was being compiled; try again once it is written");
  }
  return file.Commit();
}

absl::Status WriteManifestAlone(std::vector<Program> programs, const ArtifactContents& contents, AtomicFile& file) {
  schema::ManifestT manifest = StartManifest(contents);
  manifest.weights = std::make_unique<schema::Section>();
  if (!contents.edited_graph.empty()) manifest.edited_graph = std::make_unique<schema::Section>();
  for (Program& program : programs) program.target.image = std::make_unique<schema::Section>();
  RETURN_IF_ERROR(file.WriteAt(0, AsBytes(FinishManifest(manifest, programs))));
  return file.Commit();
}

}  // namespace gemcut
