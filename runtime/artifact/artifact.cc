#include "runtime/artifact/artifact.h"

#include <zstd.h>

#include <algorithm>
#include <cstring>

#include "runtime/artifact/entry_points.h"
#include "runtime/artifact/format.h"
#include "runtime/artifact/upgrade.h"
#include "runtime/platform/interrupt.h"
#include "runtime/platform/memory.h"

namespace gemcut {
namespace {

constexpr std::string_view kRemedy = "; copy it again, or recompile it with `gemcut compile`";
constexpr uint64_t kMostGeneratedBytes = uint64_t{1} << 48;
constexpr uint64_t kMostShaderBytes = uint64_t{1} << 30;

absl::Status Damaged(const std::filesystem::path& path, std::string_view what) {
  return absl::DataLossError(Cat(path, " is damaged: ", what, kRemedy));
}

absl::Status WrittenOver(const std::filesystem::path& path) {
  return absl::UnavailableError(Cat(path,
                                    " was written over, or became unreadable, while it was in use; load it again, ",
                                    "and replace such a file by renaming a new one over it, as `mv` does"));
}

bool StartsWithMagic(Bytes bytes) { return AsText(bytes).starts_with({kArtifactMagic.data(), kArtifactMagic.size()}); }

bool Within(uint64_t offset, uint64_t size, uint64_t limit) { return offset <= limit && size <= limit - offset; }

absl::StatusOr<ArtifactHeader> ReadHeader(const std::filesystem::path& path, Bytes bytes) {
  if (!StartsWithMagic(bytes)) return Invalid(path, " is not a gemcut artifact: it does not start as one", kRemedy);
  ArtifactHeader header;
  if (bytes.size() < sizeof header) return Invalid(path, " is cut short inside its header", kRemedy);
  std::memcpy(&header, bytes.data(), sizeof header);
  if (header.format_version == 0) return Damaged(path, "its format version is 0");
  if (header.format_version > kFormatVersion) {
    return Invalid(path, " has format version ", header.format_version, ", and this gemcut reads up to ",
                   kFormatVersion, "; update gemcut, or recompile the checkpoint");
  }
  if (bytes.size() != header.file_size) {
    return absl::DataLossError(Cat(path, bytes.size() < header.file_size ? " is cut short" : " is too long",
                                   ": it has ", bytes.size(), " bytes and should have ", header.file_size, kRemedy));
  }
  return header;
}

// Expands shaders that are a Zstandard frame, as neither SPIR-V nor text can be. False if the frame is malformed.
bool ExpandShaders(std::vector<std::byte>& code) {
  if (code.size() < sizeof(uint32_t) || ReadUnaligned<uint32_t>(code.data()) != ZSTD_MAGICNUMBER) return true;
  const uint64_t size = ZSTD_getFrameContentSize(code.data(), code.size());
  if (size > kMostShaderBytes) return false;
  const std::vector<std::byte> frame = std::exchange(code, std::vector<std::byte>(size));
  return ZSTD_decompress(code.data(), size, frame.data(), frame.size()) == size;
}

// An absent list passes any test.
template <typename List, typename Test>
bool All(const List* list, Test test) {
  return list == nullptr || std::all_of(list->begin(), list->end(), test);
}

bool RepackingIsValid(const schema::Weight& weight, const schema::Manifest& manifest) {
  const schema::Repacking& repacking = *weight.repacking();
  const auto has_kernel = [&](const schema::Repacker* repacker) {
    return repacking.kernel() < repacker->addresses()->size();
  };
  return !manifest.random_weights() && All(manifest.repackers(), has_kernel) && repacking.item_bytes() != 0 &&
         weight.size() <= kMostGeneratedBytes && weight.size() % repacking.item_bytes() == 0 &&
         Within(weight.offset(), repacking.stored_size(), manifest.weights()->size());
}

bool WeightIsValid(const schema::Weight& weight, const schema::Manifest& manifest) {
  if (weight.slot_shape() != nullptr)
    return manifest.adapter_slots() != nullptr && weight.size() <= kMostGeneratedBytes;
  if (weight.repacking() != nullptr) return RepackingIsValid(weight, manifest);
  if (!manifest.random_weights()) return Within(weight.offset(), weight.size(), manifest.weights()->size());
  return Within(weight.offset(), weight.size(), kMostGeneratedBytes) && weight.pattern_size() >= 2 &&
         Within(weight.pattern_offset(), weight.pattern_size(), manifest.weights()->size());
}

bool BindingIsValid(const schema::Binding& binding, const schema::EntryPoint& entry, const schema::Target& target) {
  switch (binding.space()) {
    case schema::Space::Weight:
      return binding.index() < target.weights()->size();
    case schema::Space::Input:
      return binding.index() < OrEmpty(entry.inputs()).size();
    case schema::Space::Buffer:
      return binding.index() < entry.buffers()->size();
    case schema::Space::Cache:
    case schema::Space::PageTable:
      return !All(entry.caches(), [&](uint32_t cache) { return cache != binding.index(); });
  }
  return false;
}

bool DeclarationsAreValid(const schema::EntryPoint& entry, const schema::Target& target,
                          const schema::Manifest& manifest) {
  const auto& buffers = *entry.buffers();
  const auto fits_its_buffer = [&](const schema::Output* output) {
    return output->buffer() < buffers.size() &&
           output->width() * sizeof(float) <= buffers.Get(output->buffer())->bytes_per_row();
  };
  const bool has_outputs = !IsEmpty(entry.outputs()) && All(entry.outputs(), fits_its_buffer) &&
                           FirstOutput(entry).buffer() == entry.first_output() && entry.top_k_buffer() < buffers.size();
  if (!has_outputs || entry.kind() > EntryKind::MAX) return false;
  if (!All(entry.caches(), [&](uint32_t cache) { return cache < target.caches()->size(); })) return false;

  // An assistant starts from the model's states, and its scores become logits over the model's vocabulary.
  const bool is_draft = entry.kind() == EntryKind::Draft;
  if (manifest.assistant() == nullptr || !(is_draft || IsSampled(entry.kind()))) return true;
  return FindOutput(entry, kStatesOutput) != nullptr && FirstOutput(entry).width() <= manifest.model()->vocab_size();
}

bool VariantIsValid(const schema::Variant& variant, const schema::Dispatch& dispatch, const schema::Target& target) {
  const size_t buffers = dispatch.bindings()->size() + flatbuffers::VectorLength(variant.scratch());
  const auto binds = [&](const schema::ShaderBinding* binding) { return binding->index() < buffers; };
  const auto launch_is_valid = [&](const schema::Launch* launch) {
    return target.shaders() != nullptr && launch->shader() < target.shaders()->size() &&
           launch->grid()->rows_per_item() != 0 && All(target.shaders()->Get(launch->shader())->bindings(), binds);
  };
  return All(variant.launches(), launch_is_valid) &&
         All(variant.scratch(), [](const schema::Scratch* scratch) { return scratch->rows_per_block() != 0; });
}

bool DispatchIsValid(const schema::Dispatch& dispatch, const schema::EntryPoint& entry, const schema::Target& target) {
  if (dispatch.kernel() >= target.kernels()->size() || dispatch.grid()->rows_per_item() == 0) return false;
  const auto* variants = target.kernels()->Get(dispatch.kernel())->variants();
  const bool on_gpu = !IsEmpty(variants);
  if (on_gpu ? target.device()->string_view() == "cpu" : target.image()->size() == 0) return false;
  // The CPU reads its weights where they are stored.
  const auto can_bind = [&](const schema::Binding* binding) {
    return BindingIsValid(*binding, entry, target) && (on_gpu || binding->space() != schema::Space::Weight ||
                                                       target.weights()->Get(binding->index())->repacking() == nullptr);
  };
  return All(dispatch.bindings(), can_bind) &&
         All(variants, [&](const schema::Variant* variant) { return VariantIsValid(*variant, dispatch, target); });
}

// Whether every index in `target` points at something.
bool TargetIsValid(const schema::Target& target, const Artifact& artifact) {
  const schema::Manifest& manifest = artifact.manifest();
  const auto weight_is_valid = [&](const schema::Weight* weight) { return WeightIsValid(*weight, manifest); };
  const auto shader_is_valid = [&](const schema::Shader* shader) {
    return target.shader_code() != nullptr &&
           Within(shader->offset(), shader->size(), artifact.Read(*target.shader_code()).size());
  };
  const auto entry_is_valid = [&](const schema::EntryPoint* entry) {
    const auto is_valid = [&](const schema::Dispatch* dispatch) { return DispatchIsValid(*dispatch, *entry, target); };
    return DeclarationsAreValid(*entry, target, manifest) && All(entry->dispatches(), is_valid) &&
           (entry->top_k_dispatch() == nullptr || is_valid(entry->top_k_dispatch()));
  };
  return target.page_tokens() != 0 && All(target.weights(), weight_is_valid) &&
         All(target.shaders(), shader_is_valid) && All(target.entry_points(), entry_is_valid);
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Artifact>> Artifact::Open(const std::filesystem::path& path) {
  std::shared_ptr<Artifact> artifact(new Artifact);
  artifact->path_ = path;
  ASSIGN_OR_RETURN(artifact->file_, WatchedFile::Open(path));
  artifact->stamp_ = artifact->intact_ = artifact->file_->Stamp().value_or(FileStamp());
  artifact->bytes_ = artifact->file_->bytes();
  RETURN_IF_ERROR(artifact->Load());
  return artifact;
}

absl::StatusOr<std::shared_ptr<const Artifact>> Artifact::OpenTower(const schema::Tower& tower) const {
  std::shared_ptr<Artifact> inner(new Artifact);
  inner->path_ = path_;
  inner->file_ = file_;
  inner->stamp_ = stamp_;
  inner->bytes_ = InFile(*tower.artifact());
  ASSIGN_OR_RETURN(inner->intact_, IntactStamp());
  const Bytes header = inner->bytes_.first(std::min(inner->size(), uint64_t{sizeof(ArtifactHeader)}));
  if (Checksum(header) != tower.artifact()->checksum()) return Damaged(path_, "the checksum of a tower is wrong");
  RETURN_IF_ERROR(inner->Load());
  return inner;
}

absl::Status Artifact::Load() {
  ASSIGN_OR_RETURN(const ArtifactHeader header, ReadHeader(path_, bytes_));
  format_version_ = header.format_version;
  checksum_ = header.manifest.checksum();

  if (header.manifest.size() > kMaxManifestBytes) return Damaged(path_, "its manifest is past the limit of 256 MiB");
  RETURN_IF_ERROR(Copy(header.manifest, "manifest"));
  const Bytes bytes = Read(header.manifest);
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  if (!schema::VerifyManifestBuffer(verifier)) return Damaged(path_, "its manifest is malformed");
  upgraded_ = UpgradeManifest(*schema::GetManifest(bytes.data()));
  manifest_ = upgraded_ ? schema::GetManifest(upgraded_->data()) : schema::GetManifest(bytes.data());
  const schema::Manifest& manifest = *manifest_;

  RETURN_IF_ERROR(CheckBounds(*manifest.weights(), "weights"));
  if (manifest.tokenizer() != nullptr) RETURN_IF_ERROR(Copy(*manifest.tokenizer(), "tokenizer"));
  if (manifest.edited_graph() != nullptr) RETURN_IF_ERROR(Copy(*manifest.edited_graph(), "graph"));
  for (const schema::Repacker* repacker : OrEmpty(manifest.repackers())) {
    RETURN_IF_ERROR(Copy(*repacker->image(), "kernels"));
  }
  for (const schema::Target* target : *manifest.targets()) {
    RETURN_IF_ERROR(Copy(*target->image(), "kernels"));
    if (const schema::Section* code = target->shader_code()) {
      RETURN_IF_ERROR(Copy(*code, "shaders"));
      if (!ExpandShaders(copies_.at({code->offset(), code->size()}))) {
        return Damaged(path_, "its shaders are malformed");
      }
    }
    if (!TargetIsValid(*target, *this)) return Damaged(path_, "its manifest is inconsistent");
  }
  for (const schema::Tower* tower : OrEmpty(manifest.towers())) {
    RETURN_IF_ERROR(CheckBounds(*tower->artifact(), "towers"));
  }
  return absl::OkStatus();
}

bool Artifact::Resembles(const std::filesystem::path& path) {
  const auto file = MappedFile::Open(path);
  return file.ok() && (path.extension() == ".gemcut" || StartsWithMagic((*file)->bytes()));
}

absl::Status Artifact::CheckBounds(const schema::Section& section, std::string_view name) const {
  const bool valid = section.offset() % kSectionAlignment == 0 && Within(section.offset(), section.size(), size());
  return valid ? absl::OkStatus() : Damaged(path_, Cat("the place of its ", name, " is outside the file"));
}

absl::Status Artifact::Copy(const schema::Section& section, std::string_view name) {
  RETURN_IF_ERROR(CheckBounds(section, name));
  const Bytes bytes = InFile(section);
  const bool is_new = copies_.try_emplace({section.offset(), section.size()}, bytes.begin(), bytes.end()).second;
  if (!is_new) return absl::OkStatus();  // Targets share equal code.
  Unfault(bytes);
  const bool intact = Checksum(Read(section)) == section.checksum();
  return intact ? absl::OkStatus() : Damaged(path_, Cat("the checksum of its ", name, " is wrong"));
}

Bytes Artifact::Read(const schema::Section& section) const { return copies_.at({section.offset(), section.size()}); }

absl::Status Artifact::CheckWeights(const Progress& progress) const {
  constexpr size_t kSliceBytes = size_t{16} << 20;
  const Bytes all = weights();
  RunningChecksum checksum;
  for (size_t done = 0; done < all.size();) {
    RETURN_IF_ERROR(CheckInterrupt());
    const Bytes slice = all.subspan(done, std::min(kSliceBytes, all.size() - done));
    Prefault(slice);
    checksum.Add(slice);
    Unfault(slice);  // No step may ever read most of the experts, or of a table.
    done += slice.size();
    if (progress) progress(done, all.size());
  }
  if (checksum.value() == manifest_->weights()->checksum()) return absl::OkStatus();
  return Damaged(path_, "the checksum of its weights is wrong");
}

// A stamp also changes when the file is touched, renamed or linked, and then the checksum decides.
absl::StatusOr<FileStamp> Artifact::IntactStamp() const {
  const std::lock_guard lock(mutex_);
  const std::optional<FileStamp> now = file_->Stamp();
  if (!now || now->size != intact_.size) return WrittenOver(path_);
  if (*now == intact_ || (now->is_unlinked && now->modified == intact_.modified)) return *now;
  absl::Status status = CheckWeights();
  if (absl::IsCancelled(status)) return status;
  if (!status.ok()) return WrittenOver(path_);
  return intact_ = *now;
}

absl::Status Artifact::UseWeights(absl::FunctionRef<absl::Status()> use) const {
  ASSIGN_OR_RETURN(const FileStamp before, IntactStamp());
  absl::Status status = use();
  ASSIGN_OR_RETURN(const FileStamp after, IntactStamp());
  return after.modified == before.modified ? status : WrittenOver(path_);
}

const schema::Tower* FindTower(const schema::Manifest& manifest, schema::Modality modality) {
  for (const schema::Tower* tower : OrEmpty(manifest.towers())) {
    if (tower->modality() == modality) return tower;
  }
  return nullptr;
}

bool RepacksWeights(const schema::Target& target) {
  return !All(target.weights(), [](const schema::Weight* weight) { return weight->repacking() == nullptr; });
}

const schema::Target* FirstCpuTarget(const schema::Manifest& manifest) {
  for (const schema::Target* target : *manifest.targets()) {
    if (target->device()->string_view() == "cpu") return target;
  }
  return nullptr;
}

}  // namespace gemcut
