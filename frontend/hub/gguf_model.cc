#include "frontend/hub/gguf_model.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "frontend/checkpoint/checkpoint.h"
#include "frontend/hub/offers.h"
#include "runtime/platform/shared_files.h"

namespace gemcut::hub {
namespace {

namespace fs = std::filesystem;

// A header does not state its length. Gemma's are several MiB, nearly all of it the tokenizer.
constexpr int64_t kFirstHeaderBytes = 1 << 20;
constexpr int64_t kHeaderBytesLimit = 256 << 20;

// Checks a GGUF file from the first bytes of each part. If it is not a model, those bytes are cached, so that the same
// choice can be made offline.
class HeaderCheck {
 public:
  HeaderCheck(const ModelName& name, const Snapshot& snapshot, const std::vector<std::string>& parts)
      : name_(name), snapshot_(snapshot), parts_(parts) {}

  absl::StatusOr<GgufKind> Run() {
    RETURN_IF_ERROR(FindParts());
    const bool fetches = snapshot_.remote != nullptr && !starts_.empty();
    std::unique_ptr<FileLock> lock;
    if (fetches) {
      ASSIGN_OR_RETURN(lock, FileLock::Acquire(snapshot_.store.HeadersLock()));
    }
    for (int64_t size = kFirstHeaderBytes;; size *= 4) {
      if (fetches) RETURN_IF_ERROR(FetchStarts(size));
      const absl::StatusOr<GgufKind> kind = snapshot_.options.check_gguf(headers_);
      if (absl::IsOutOfRange(kind.status()) && fetches && size < kHeaderBytesLimit) continue;
      if (!kind.ok()) return Refusal(kind.status());
      if (fetches && *kind == GgufKind::kModel && !snapshot_.options.only_description) RemoveStarts();
      return *kind;
    }
  }

  // After Run, links the cached headers under their file names, which is how the parts of a split file are found.
  absl::Status LinkStarts() const {
    for (size_t i = 0; i < parts_.size(); ++i) {
      const fs::path link = snapshot_.store.Starts(snapshot_.listing.commit) / parts_[i];
      std::error_code error;
      if (fs::equivalent(link, headers_[i], error)) continue;
      RETURN_IF_ERROR(MakeFolder(link.parent_path()));
      fs::remove(link, error);
      fs::create_symlink(headers_[i].lexically_relative(link.parent_path()), link, error);
      if (error && error != std::errc::file_exists) return FileError("create", link, error.value());
    }
    return absl::OkStatus();
  }

 private:
  absl::Status FindParts() {
    for (const std::string& part : parts_) {
      ASSIGN_OR_RETURN(fs::path header, snapshot_.Find(part));
      if (header.empty()) {
        header = Saved(part);
        starts_[part] = "";
      }
      if (snapshot_.remote == nullptr && SizeOnDisk(header) < 0) {
        return absl::NotFoundError(Cat(part, " is not in the cache"));
      }
      headers_.push_back(header);
    }
    return absl::OkStatus();
  }

  absl::Status FetchStarts(int64_t size) {
    for (auto& [part, start] : starts_) {
      // The later parts of a split file have no metadata, so they grow more slowly.
      RETURN_IF_ERROR(snapshot_.ReadStart(part, part == parts_.front() ? size : size / 16, start));
      RETURN_IF_ERROR(WriteInFolder(Saved(part), start));
    }
    return absl::OkStatus();
  }

  void RemoveStarts() const {
    std::error_code ignored;
    for (const auto& [part, start] : starts_) fs::remove(Saved(part), ignored);
  }

  absl::Status Refusal(const absl::Status& status) const {
    std::string message(status.message());
    for (size_t i = 0; i < parts_.size(); ++i) {
      absl::StrReplaceAll({{headers_[i].native(), Cat(parts_[i], " of ", name_.repository)}}, &message);
    }
    return absl::FailedPreconditionError(message);
  }

  fs::path Saved(const std::string& part) const { return snapshot_.store.Header(snapshot_.listing.files.at(part)); }

  const ModelName& name_;
  const Snapshot& snapshot_;
  const std::vector<std::string>& parts_;
  std::vector<fs::path> headers_;
  std::map<std::string, std::string> starts_;  // The first bytes of each uncached part.
};

std::string FolderOf(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

// Decides by the file's header, or by its name if the header is not cached.
absl::StatusOr<bool> IsAdapter(const Offer& offer, const GgufProbe& probe) {
  const absl::StatusOr<GgufKind> kind = probe({offer.path});
  if (kind.ok()) return *kind == GgufKind::kAdapter;
  if (absl::IsFailedPrecondition(kind.status())) return false;
  if (!absl::IsNotFound(kind.status())) return kind.status();
  return NamesAdapter(offer.stem);
}

bool MayBeAdapter(const Offer& offer) {
  // The adapter converter's output types.
  constexpr std::array kTypes = {"", "F32", "FP32", "F16", "FP16", "BF16", "Q8_0"};
  if (NamesAdapter(offer.stem)) return true;
  return std::ranges::count(kTypes, offer.quant) > 0 && !NamesProjectorOrImatrix(offer) && !NamesDrafter(offer.stem);
}

// Returns an Offer with an empty path if there is no adapter.
absl::StatusOr<Offer> FindAdapter(const std::set<std::string>& folders, const std::string& base, const Listing& listing,
                                  const GgufProbe& probe) {
  for (const std::string& folder : folders) {
    for (const char* file : kAdapterFiles) {
      if (listing.files.contains(folder + file)) return Offer{.path = folder + file};
    }
  }
  const std::vector<Offer> offers = ListOffers(listing);
  std::set<std::string> seen;  // One file is enough to classify its series.
  if (const auto own = std::ranges::find(offers, base, &Offer::path); own != offers.end()) seen.insert(own->series);
  for (const Offer& offer : offers) {
    if (seen.size() == kProbeLimit) break;
    if (!folders.contains(FolderOf(offer.path)) || !MayBeAdapter(offer) || !seen.insert(offer.series).second) continue;
    ASSIGN_OR_RETURN(const bool is_adapter, IsAdapter(offer, probe));
    if (is_adapter) return offer;
  }
  return Offer();
}

}  // namespace

GgufProbe ProbeOf(const ModelName& name, const Snapshot& snapshot) {
  return [&](const std::vector<std::string>& parts) -> absl::StatusOr<GgufKind> {
    if (!snapshot.options.check_gguf) return GgufKind::kModel;
    HeaderCheck check(name, snapshot, parts);
    ASSIGN_OR_RETURN(const GgufKind kind, check.Run());
    if (snapshot.options.only_description) RETURN_IF_ERROR(check.LinkStarts());
    return kind;
  };
}

absl::StatusOr<std::vector<std::string>> GatherGguf(const ModelName& name, const std::string& prefix,
                                                    const Snapshot& snapshot) {
  const GgufProbe probe = ProbeOf(name, snapshot);
  Listing within = snapshot.listing;
  std::erase_if(within.files, [&](const auto& entry) { return !entry.first.starts_with(prefix); });
  ASSIGN_OR_RETURN(std::vector<std::string> parts, ChooseGguf(name, within, probe));
  if (snapshot.options.only_description) return parts;
  if (snapshot.options.weights) RETURN_IF_ERROR(CheckNoAdapter(name, prefix, parts.front(), within, probe));
  RETURN_IF_ERROR(snapshot.Fill(parts));
  return parts;
}

absl::Status CheckNoAdapter(const ModelName& name, const std::string& prefix, const std::string& base,
                            const Listing& listing, const GgufProbe& probe) {
  // This runs even if the base was named explicitly, so that the adapter's header is cached for later offline runs.
  ASSIGN_OR_RETURN(const Offer adapter, FindAdapter({prefix, FolderOf(base)}, base, listing, probe));
  const bool is_by_quant = !name.quant.empty() && !absl::EqualsIgnoreCase(name.quant, adapter.quant);
  if (adapter.path.empty() || is_by_quant || NamesSafetensors(name.path)) return absl::OkStatus();
  ModelName whole = name;
  whole.quant = base;
  const std::string way = base.ends_with(".gguf") ? Cat("write ", whole.Text()) : Cat("give the URL of ", base);
  return Invalid(name.Text(), " holds the LoRA adapter ", adapter.path, " beside its base; ", way,
                 ", and give the adapter's URL to --lora if it is to apply");
}

}  // namespace gemcut::hub
