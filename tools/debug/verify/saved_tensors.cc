#include "tools/debug/verify/saved_tensors.h"

#include "ir/dialect/layer_names.h"
#include "ir/dialect/values.h"
#include "llvm/Support/GlobPattern.h"
#include "tools/npy/npy_file.h"
#include "tools/outputs/dump_ledger.h"

namespace gemcut::verify {
namespace {

constexpr std::string_view kLedgerKind = "tensors";

bool Matches(const std::string& pattern, const std::string& name) {
  llvm::Expected<llvm::GlobPattern> glob = llvm::GlobPattern::create(pattern);
  if (glob) return glob->match(name);
  llvm::consumeError(glob.takeError());
  return false;
}

void PairUp(Tensor& x, int64_t head_size) {
  const std::vector<float> apart = x.values;
  for (int64_t i = 0; i < std::ssize(apart); ++i) {
    const int64_t within = i % head_size;
    x.values[i] = apart[i - within + within / 2 + within % 2 * head_size / 2];
  }
}

}  // namespace

absl::StatusOr<SavedTensors> SavedTensors::Open(const Request& request, int64_t paired_head_size) {
  SavedTensors tensors;
  tensors.request_ = request;
  tensors.paired_head_size_ = paired_head_size;
  if (!request.save.empty()) {
    ASSIGN_OR_RETURN(const DumpLedger ledger, DumpLedger::Open(request.save, kLedgerKind));
    RETURN_IF_ERROR(ledger.CheckMayWrite("ids.txt"));
  }
  if (request.against.empty()) return tensors;
  std::error_code error;
  for (const auto& file : std::filesystem::directory_iterator(request.against, error)) {
    if (file.path().extension() == ".npy") tensors.files_[ir::ShortName(file.path().stem())] = file.path();
  }
  if (error) return FileError("list", request.against, error.value());
  if (!tensors.files_.empty()) return tensors;
  return Invalid(request.against, " has no .npy file; fill it with tools/save_tensors.py");
}

bool SavedTensors::Saves(const std::string& name) const {
  const auto matches = [&](const std::string& pattern) { return Matches(pattern, name); };
  return !request_.save.empty() && (request_.patterns.empty() || llvm::any_of(request_.patterns, matches));
}

void SavedTensors::Add(const std::string& name, mlir::Type type, const Tensor& rows) {
  const auto [place, is_new] = places_.try_emplace(name, gathered_.size());
  if (is_new) return gathered_.push_back({name, type, rows});
  Tensor& all = gathered_[place->second].rows;
  // Later rows see more keys.
  if (all.width != rows.width) all = WithWidth(all, rows.width, name.ends_with(".mask") ? -INFINITY : 0);
  all.rows += rows.rows;
  llvm::append_range(all.values, rows.values);
}

absl::Status SavedTensors::Save(std::span<const int32_t> ids, nlohmann::json& report) const {
  if (request_.save.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(DumpLedger ledger, DumpLedger::Open(request_.save, kLedgerKind));
  int64_t count = 0;
  for (const auto& [name, type, rows] : gathered_) {
    if (!Saves(name)) continue;
    std::vector<int64_t> shape = {rows.rows, rows.heads, rows.width};
    if (mlir::cast<mlir::RankedTensorType>(type).getRank() < 3) shape.erase(shape.begin() + 1);
    RETURN_IF_ERROR(ledger.Write(name + ".npy", AsBytes(NpyBytes(shape, rows.values))));
    ++count;
  }
  if (count == 0 && report["fault"].is_null()) {
    return Invalid("no value matches --tensors; name them as a dump does, such as layer0.q or 'layer*.attn.softmax'");
  }
  report["saved"] = count;
  return ledger.Write("ids.txt", AsBytes(Cat(absl::StrJoin(ids, ","), "\n")));
}

// Reads the file for `ours`, from the first position that was checked. It may have fewer rows than `ours`.
absl::StatusOr<Tensor> SavedTensors::ReadLike(const Gathered& ours) const {
  const std::filesystem::path& path = files_.at(ours.name);
  ASSIGN_OR_RETURN(NpyArray array, ReadNpy(path));
  const int64_t first = request_.from_position;
  const int64_t width = ir::HasKeys(ours.type) && !array.shape.empty() ? array.shape.back() : ours.rows.width;
  const int64_t size = ours.rows.heads * width;
  // The first axis may be a batch of one.
  const auto fits = [&](size_t axis) {
    return axis < array.shape.size() && array.shape[axis] * size == std::ssize(array.values);
  };
  if (!fits(0) && !fits(1)) {
    return Invalid(path, " has the shape [", absl::StrJoin(array.shape, ", "), "], but a position of ", ours.name,
                   " has ", size, " numbers; save it from the same model, with positions first");
  }
  Tensor theirs(std::clamp<int64_t>(std::ssize(array.values) / size - first, 0, ours.rows.rows), ours.rows.heads,
                width);
  if (theirs.rows != 0) std::copy_n(&array.values[first * size], theirs.values.size(), theirs.values.begin());
  const bool has_rope = ours.name.ends_with(".q") || ours.name.ends_with(".k");
  if (paired_head_size_ != 0 && has_rope && path.stem() != ours.name) PairUp(theirs, paired_head_size_);
  return WithWidth(theirs, ours.rows.width, ours.name.ends_with(".mask") ? -INFINITY : 0);
}

absl::StatusOr<Fault> SavedTensors::Compare(nlohmann::json& report) const {
  Fault fault;
  if (request_.against.empty()) return fault;
  nlohmann::json& compared = report["against"] = nlohmann::json::array();
  for (const Gathered& ours : gathered_) {
    if (!files_.contains(ours.name)) continue;
    ASSIGN_OR_RETURN(const Tensor theirs, ReadLike(ours));
    if (theirs.rows == 0) continue;
    const Tensor actual = Reshape(ours.rows, 0, theirs.rows, theirs.heads, theirs.width);
    const std::vector<double> errors = RowErrors(actual, theirs);
    compared.push_back({{"value", ours.name}, {"error", Number(std::ranges::max(errors))}});
    const auto wrong = std::ranges::find_if(errors, [&](double error) { return error > request_.tolerance; });
    if (wrong == errors.end() || !fault.is_null()) continue;
    const int64_t row = wrong - errors.begin();
    fault = {{"kind", "against"}, {"value", ours.name}, {"position", request_.from_position + row}};
    if (const std::optional<int64_t> layer = ir::LayerOfValue(ours.name)) fault["layer"] = *layer;
    AddDifference(fault, actual, theirs, row, request_.tolerance);
  }
  if (!compared.empty() || !report["fault"].is_null()) return fault;
  return Invalid("no file in ", request_.against,
                 " has a value of this model at the positions that were checked; save them with tools/save_tensors.py");
}

}  // namespace gemcut::verify
