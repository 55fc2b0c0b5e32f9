#include "runtime/service/media_parts.h"

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "runtime/platform/interrupt.h"

namespace gemcut::service {
namespace {

struct MediaPartKind {
  const char* type;
  Modality modality;
  const char *member, *inner;  // The data is part[member][inner], or part[member] if that is a string.
};

// OpenAI's two, then the spellings of its Responses API and of vLLM.
constexpr MediaPartKind kMediaPartKinds[] = {{"image_url", Modality::Image, "image_url", "url"},
                                             {"input_audio", Modality::Audio, "input_audio", "data"},
                                             {"input_image", Modality::Image, "image_url", "url"},
                                             {"audio_url", Modality::Audio, "audio_url", "url"}};

// Null unless `part` is a medium with data.
const MediaPartKind* KindOfPart(const OrderedJson& part) {
  if (!part.contains("type")) return nullptr;
  const MediaPartKind* kind =
      std::ranges::find_if(kMediaPartKinds, [&](const MediaPartKind& one) { return part["type"] == one.type; });
  return kind == std::end(kMediaPartKinds) ? nullptr : kind;
}

// A data: URL's own media type is ignored, as is a part's "format", since clients often get them wrong.
std::string_view Base64Of(const Field& data, const MediaPartKind& kind) {
  const std::string& text = data.Text();
  const char* const example = kind.modality == Modality::Image ? "data:image/jpeg;base64," : "data:audio/wav;base64,";
  if (!absl::StartsWithIgnoreCase(text, "data:")) {
    if (kind.inner == std::string_view("data")) return text;
    data.Refuse("is not a data: URL, and gemcut opens no URL or path; send the file itself, as ", example, "...");
  }
  const size_t comma = text.find(',');
  if (comma == std::string::npos || !absl::EndsWithIgnoreCase({text.data(), comma}, ";base64"))
    data.Refuse("is a data: URL without base64; write it as ", example, "...");
  return std::string_view(text).substr(comma + 1);
}

size_t StringBytes(const OrderedJson& value) {
  if (!value.is_structured()) return value.is_string() ? value.get_ref<const std::string&>().size() : 0;
  size_t bytes = 0;
  for (auto item = value.begin(); item != value.end(); ++item)
    bytes += StringBytes(*item) + (value.is_object() ? item.key().size() : 0);
  return bytes;
}

}  // namespace

std::optional<MediaParts::Part> MediaParts::Read(const Field& part) const {
  if (part["type"].Text() == kAttachedPart && !attached_.empty()) {
    const std::shared_ptr<const Medium>& medium = attached_[part["index"].Integer(0, std::ssize(attached_) - 1)];
    return Part{.modality = medium->modality(), .path = part.path(), .attached = medium};
  }
  const MediaPartKind* kind = KindOfPart(part.json());
  if (kind == nullptr) return std::nullopt;
  const Field member = part[kind->member];
  return Part{kind->modality, part.path(), Base64Of(member.json().is_string() ? member : member[kind->inner], *kind)};
}

std::optional<OrderedJson> MediaParts::Add(const Field& part) {
  std::optional<Part> read = Read(part);
  if (!read) return std::nullopt;
  const std::string type = PartTypeOf(read->modality);
  if (const absl::Status takes = model_.media.CheckTakes(read->modality); !takes.ok())
    part.Refuse("is a part of type ", Quoted(read->attached ? type : part["type"].Text()), ", and ", takes.message());
  if (std::ssize(parts_) == kMostMedia)
    part.Refuse("is past the limit of ", kMostMedia, " images and sounds in one request; leave out the older ones");
  markers_[type] = model_.media.Marker(read->modality);
  parts_.push_back(*std::move(read));
  return OrderedJson{{"type", type}};
}

MediaList MediaParts::Decode(std::span<const size_t> order) const {
  MediaList media;
  for (const size_t index : order) {
    const Part& part = parts_[index];
    if (part.attached) {
      media.push_back(part.attached);
      continue;
    }
    model_.decoders.Acquire();
    const absl::Cleanup release = [&] { model_.decoders.Release(); };
    Need(CheckInterrupt());
    std::string bytes;
    if (!absl::Base64Unescape({part.base64.data(), part.base64.size()}, &bytes)) {
      throw ApiError{
          400, Cat(part.path, " has data that is not base64; send the file's bytes in base64, and no URL or path"),
          part.path};
    }
    media.push_back(Need(Medium::FromFile(part.modality, std::move(bytes), part.path), part.path));
  }
  return media;
}

bool MentionsMedia(std::string_view body) {
  if (body.find(R"("image)") != std::string_view::npos) return true;  // Anthropic's blocks, and Ollama's lists.
  return std::ranges::any_of(kMediaPartKinds, [&](const MediaPartKind& kind) {
    return body.find(Cat("\"", kind.type, "\"")) != std::string_view::npos;
  });
}

size_t TextBytes(const OrderedJson& body) {
  size_t bytes = StringBytes(body);
  if (!body.contains("messages")) return bytes;
  for (const OrderedJson& message : body["messages"]) {
    if (!message.contains("content")) continue;
    for (const OrderedJson& part : message["content"]) {
      const MediaPartKind* kind = KindOfPart(part);
      if (kind != nullptr && part.contains(kind->member)) bytes -= StringBytes(part[kind->member]);
    }
  }
  return bytes;
}

}  // namespace gemcut::service
