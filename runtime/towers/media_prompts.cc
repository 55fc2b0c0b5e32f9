#include "runtime/towers/media_prompts.h"

#include <algorithm>

#include "runtime/artifact/entry_points.h"
#include "runtime/towers/layout.h"

namespace gemcut {
namespace {

using Media = std::span<const std::shared_ptr<const Medium>>;

// A tower, with its tokens and the media that a prompt gives it.
struct Intake {
  const schema::TowerT* tower;
  std::string_view marker;
  int32_t marker_id = 0, placeholder_id = 0;
  std::vector<std::shared_ptr<const Medium>> media = {};
  size_t markers = 0;  // Found so far.
};

// A run of soft tokens, for which the expanded text has one marker.
struct PendingRun {
  const Intake* intake;
  std::shared_ptr<const Medium> medium;
  int64_t offset, soft_tokens;  // Among those of its medium.
};

std::string_view NounOf(Modality modality) { return modality == Modality::Audio ? "audio" : "images"; }

std::optional<int32_t> IdOfToken(const Tokenizer& tokenizer, std::string_view name) {
  const auto ids = tokenizer.Encode(name, {.add_bos = false, .parse_special = true});
  return ids.ok() && ids->size() == 1 ? std::optional(ids->front()) : std::nullopt;
}

// Some of Gemma 3's files leave out its placeholder, which comes just after all the tokens that they have.
absl::Status FindIds(const Tokenizer& tokenizer, Intake& intake) {
  const std::optional<int32_t> marker = IdOfToken(tokenizer, intake.marker);
  if (!marker) {
    return Invalid("the model's tokenizer has no token ", intake.marker, ", which its ", NounOf(intake.tower->modality),
                   " would need; use a checkpoint with its original tokenizer");
  }
  intake.marker_id = *marker;
  intake.placeholder_id = IdOfToken(tokenizer, PlaceholderOf(intake.tower->scheme)).value_or(tokenizer.size());
  return absl::OkStatus();
}

// Appends the text of a medium. The marker is written once for each run, or is there already as its opening.
absl::Status AppendMedium(const Intake& intake, const std::shared_ptr<const Medium>& medium, std::string& text,
                          std::vector<PendingRun>& runs) {
  const schema::TowerT& tower = *intake.tower;
  ASSIGN_OR_RETURN(const MediumLayout layout, LayOut(tower, *medium));
  int64_t offset = 0;
  for (const MediumLayout::Run& run : layout.runs) {
    text += run.before;
    if (intake.marker_id == intake.placeholder_id) text += intake.marker;
    runs.push_back({&intake, medium, offset, run.soft_tokens});
    offset += run.soft_tokens;
  }
  text += layout.after;
  return absl::OkStatus();
}

absl::StatusOr<std::string> ExpandMarkers(std::string_view trusted, std::span<Intake> intakes,
                                          std::vector<PendingRun>& runs) {
  std::string text;
  while (!trusted.empty()) {
    const auto intake =
        std::ranges::find_if(intakes, [&](const Intake& one) { return trusted.starts_with(one.marker); });
    if (intake == intakes.end()) {
      text += trusted.front();
      trusted.remove_prefix(1);
      continue;
    }
    trusted.remove_prefix(intake->marker.size());
    const size_t number = intake->markers++;
    if (number < intake->media.size()) RETURN_IF_ERROR(AppendMedium(*intake, intake->media[number], text, runs));
  }
  return text;
}

// A marker may lie across several trusted pieces.
Prompt WithTrustedJoined(const Prompt& prompt) {
  Prompt joined;
  for (const PromptPiece& piece : prompt) {
    if (piece.text.empty()) continue;
    if (joined.empty() || joined.back().trusted != piece.trusted) joined.push_back({"", piece.trusted});
    joined.back().text += piece.text;
  }
  return joined;
}

absl::Status CheckMarkerCount(const Intake& intake) {
  if (intake.markers == intake.media.size()) return absl::OkStatus();
  const char* noun = intake.tower->modality == Modality::Audio ? "sound" : "image";
  const auto counted = [](size_t count, const char* name) { return Cat(count, " ", name, count == 1 ? "" : "s"); };
  return Invalid("the prompt has ", counted(intake.markers, "marker"), " ", intake.marker, " for ",
                 counted(intake.media.size(), noun), "; write one for each, or use a chat template that does");
}

// The medium's hash is a SHA-256, so two that differ only as two offsets do are as hard to find as a collision.
std::array<uint8_t, 32> HashOfRun(const PendingRun& run) {
  std::array<uint8_t, 32> hash = run.medium->hash();
  for (size_t i = 0; i < sizeof run.offset; ++i) hash[i] ^= static_cast<uint8_t>(run.offset >> (8 * i));
  return hash;
}

void AppendRun(const PendingRun& run, TokenPrompt& prompt) {
  const Intake& intake = *run.intake;
  if (intake.marker_id != intake.placeholder_id) prompt.tokens.push_back(intake.marker_id);
  const int64_t begin = std::ssize(prompt.tokens), end = begin + run.soft_tokens;
  prompt.tokens.resize(end, intake.placeholder_id);
  prompt.spans.push_back({begin, end, HashOfRun(run), intake.tower->is_bidirectional});
  if (run.offset == 0) prompt.media.push_back({begin, end, run.medium});
  prompt.media.back().end = end;
}

// Turns each marker among the ids into its run. A control token ends whatever is being merged, so the other ids are as
// they would be with the runs spelled out.
absl::StatusOr<TokenPrompt> WithRuns(std::span<const int32_t> ids, std::span<const Intake> intakes,
                                     std::span<const PendingRun> runs, size_t max_tokens) {
  TokenPrompt prompt;
  bool is_in_step = true;
  for (const int32_t id : ids) {
    if (std::ranges::count(intakes, id, &Intake::marker_id) == 0) {
      prompt.tokens.push_back(id);
    } else if (is_in_step &= !runs.empty() && runs.front().intake->marker_id == id; is_in_step) {
      AppendRun(runs.front(), prompt);
      runs = runs.subspan(1);
    }
    if (prompt.tokens.size() < max_tokens) continue;
    prompt.tokens.resize(max_tokens);
    return TokenPrompt{std::move(prompt.tokens)};
  }
  if (is_in_step && runs.empty()) return prompt;
  return Invalid(
      "the model's tokenizer does not keep the markers of media apart from text; take their names out of "
      "the text, or use a checkpoint with its original tokenizer");
}

}  // namespace

MediaPrompts::MediaPrompts(const schema::Manifest& manifest, Tokenizer tokenizer)
    : tokenizer_(std::move(tokenizer)), why_no_towers_(flatbuffers::GetString(manifest.why_no_towers())) {
  for (const schema::Tower* tower : OrEmpty(manifest.towers())) tower->UnPackTo(&towers_.emplace_back());
}

const schema::TowerT* MediaPrompts::Find(Modality modality) const {
  const auto found = std::ranges::find(towers_, modality, &schema::TowerT::modality);
  return found == towers_.end() ? nullptr : &*found;
}

absl::Status MediaPrompts::CheckTakes(Modality modality) const {
  if (const schema::TowerT* tower = Find(modality)) return CheckProcessor(*tower);
  if (!why_no_towers_.empty()) return Invalid("this model takes no ", NounOf(modality), ": ", why_no_towers_);
  return Invalid("this model takes no ", NounOf(modality), "; leave ", modality == Modality::Audio ? "it" : "them",
                 " out, or use a model that does");
}

std::string MediaPrompts::Marker(Modality modality) const {
  const schema::TowerT* tower = Find(modality);
  return tower == nullptr ? "" : std::string(MarkerOf(tower->scheme));
}

absl::StatusOr<TokenPrompt> MediaPrompts::Encode(const Prompt& prompt, Media media, EncodeOptions options) const {
  if (media.empty()) {
    ASSIGN_OR_RETURN(std::vector<int32_t> ids, tokenizer_.Encode(prompt, options));
    return TokenPrompt{std::move(ids)};
  }
  RETURN_IF_ERROR(CheckMediaCount(std::ssize(media)));
  for (const auto& medium : media) RETURN_IF_ERROR(CheckTakes(medium->modality()));

  std::vector<Intake> intakes;
  for (const schema::TowerT& tower : towers_) {
    Intake intake = {&tower, MarkerOf(tower.scheme)};
    std::ranges::copy_if(media, std::back_inserter(intake.media),
                         [&](const auto& medium) { return medium->modality() == tower.modality; });
    const absl::Status has_ids = FindIds(tokenizer_, intake);
    if (!intake.media.empty()) RETURN_IF_ERROR(has_ids);
    if (has_ids.ok()) intakes.push_back(std::move(intake));
  }

  Prompt expanded = WithTrustedJoined(prompt);
  std::vector<PendingRun> runs;
  for (PromptPiece& piece : expanded) {
    if (!piece.trusted) continue;
    ASSIGN_OR_RETURN(piece.text, ExpandMarkers(piece.text, intakes, runs));
  }
  for (const Intake& intake : intakes) RETURN_IF_ERROR(CheckMarkerCount(intake));
  options.parse_special = true;
  ASSIGN_OR_RETURN(const std::vector<int32_t> ids, tokenizer_.Encode(expanded, options));
  return WithRuns(ids, intakes, runs, options.max_tokens);
}

absl::Status CheckMediaCount(int64_t count) {
  if (count <= kMostMedia) return absl::OkStatus();
  return Invalid("the prompt has ", count, " images and sounds, and the limit is ", kMostMedia, "; give fewer");
}

}  // namespace gemcut
