#include "runtime/artifact/entry_points.h"

#include <algorithm>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "runtime/artifact/adapter.h"

namespace gemcut {
namespace {

using schema::ElementType;

struct GivenInput {
  ElementType type;
  Bytes bytes;
  int64_t elements;
};

template <typename T>
GivenInput AsGiven(const std::vector<T>& values) {
  return {std::is_same_v<T, float> ? ElementType::F32 : ElementType::I32, std::as_bytes(std::span(values)),
          std::ssize(values)};
}

std::optional<GivenInput> FindInput(const Batch& batch, std::string_view name) {
  if (name == kTokensInput) return AsGiven(batch.tokens);
  if (name == kPositionsInput) return AsGiven(batch.positions);
  if (name == kSequencesInput) return AsGiven(batch.sequences);
  if (name == kWantedInput) return AsGiven(batch.wanted);
  const auto found = batch.inputs.find(name);
  if (found == batch.inputs.end()) return std::nullopt;
  return std::visit([](const auto& values) { return AsGiven(values); }, found->second);
}

std::string ElementName(ElementType type) { return absl::AsciiStrToLower(schema::EnumNameElementType(type)); }

absl::StatusOr<Bytes> BindInput(std::string_view entry, const schema::InputT& input, const Batch& batch) {
  const int64_t rows = input.extent == schema::Extent::Wanted ? std::ssize(batch.wanted) : batch.rows();
  const std::optional<GivenInput> given = FindInput(batch, input.name);
  if (!given && input.name == kUntilInput) return AsGiven(batch.positions).bytes;
  if (!given && (input.name == kSoftTokensInput || input.name == kIsSoftInput || input.name == kTokenTypesInput ||
                 input.name == kAdapterInput))
    return Bytes();
  if (given && given->type == input.type && given->elements == rows * input.width) return given->bytes;
  return Invalid("the input \"", input.name, "\" of the entry point ", entry,
                 given ? Cat(" has ", given->elements, " ", ElementName(given->type)) : " is missing", "; give ",
                 input.width, " ", ElementName(input.type), " for each of the ", rows, " rows");
}

}  // namespace

std::string KindName(EntryKind kind) { return absl::AsciiStrToLower(schema::EnumNameEntryKind(kind)); }

std::optional<EntryKind> KindNamed(std::string_view name) {
  for (const EntryKind kind : schema::EnumValuesEntryKind()) {
    if (KindName(kind) == name) return kind;
  }
  return std::nullopt;
}

const schema::Output* FindOutput(const schema::EntryPoint& entry, std::string_view name) {
  for (const schema::Output* output : *entry.outputs()) {
    if (output->name()->string_view() == name) return output;
  }
  return nullptr;
}

absl::StatusOr<std::vector<Bytes>> BindInputs(std::string_view entry, std::span<const schema::InputT> declared,
                                              const Batch& batch) {
  if (batch.rows() == 0 || std::ssize(batch.sequences) != batch.rows()) {
    return Invalid("the batch has ", batch.rows(), " positions and ", batch.sequences.size(),
                   " sequences; give at least one row, and one of each for every row");
  }
  for (const auto& [name, values] : batch.inputs) {
    if (std::ranges::count(declared, name, &schema::InputT::name) != 0) continue;
    const auto append_name = [](std::string* text, const schema::InputT& input) { *text += input.name; };
    return Invalid("the entry point ", entry, " has no input \"", name, "\"; give only ",
                   absl::StrJoin(declared, ", ", append_name));
  }
  std::vector<Bytes> bound;
  bound.reserve(declared.size());
  for (const schema::InputT& input : declared) {
    ASSIGN_OR_RETURN(bound.emplace_back(), BindInput(entry, input, batch));
  }
  return bound;
}

absl::StatusOr<std::vector<Bytes>> BindInputs(const schema::EntryPoint& entry, const Batch& batch) {
  std::vector<schema::InputT> declared(OrEmpty(entry.inputs()).size());
  for (size_t i = 0; i < declared.size(); ++i) entry.inputs()->Get(i)->UnPackTo(&declared[i]);
  return BindInputs(entry.name()->string_view(), declared, batch);
}

}  // namespace gemcut
