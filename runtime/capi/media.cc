// The C API: images and sounds.
#include "runtime/capi/media.h"

#include <numeric>

#include "runtime/service/chat_history.h"

namespace gemcut::capi {
namespace {

using MediumMaker = absl::FunctionRef<absl::StatusOr<std::shared_ptr<const Medium>>(std::string_view name)>;

gemcut_error* NewMedium(const char* name, const char* default_name, gemcut_medium** medium, MediumMaker make) {
  return Guarded(nullptr, [&] {
    RETURN_IF_ERROR(Given(medium, "medium"));
    ASSIGN_OR_RETURN(auto made, make(name == nullptr ? default_name : name));
    *medium = new gemcut_medium{std::move(made)};
    return absl::OkStatus();
  });
}

absl::StatusOr<std::shared_ptr<const Medium>> FromBytes(Modality modality, const void* bytes, size_t size,
                                                        std::string_view name) {
  RETURN_IF_ERROR(Given(bytes, "bytes", size));
  // One byte past the limit is enough to be refused.
  const std::string_view file(static_cast<const char*>(bytes), std::min<size_t>(size, kMostMediumBytes + 1));
  return Medium::FromFile(modality, std::string(file), name);
}

absl::Status Insert(const gemcut_attachment& attachment, size_t index, OrderedJson& messages) {
  const std::string name = Cat("`attachments[", index, "]`");
  if (attachment.message >= messages.size() || !messages[attachment.message].is_object()) {
    return Invalid(name, " is for message ", attachment.message, " of ", messages.size(), "; count them from 0");
  }
  OrderedJson& content = messages[attachment.message]["content"];
  if (content.is_null() || service::Field(content).is_empty_text()) content = OrderedJson::array();
  if (!content.is_array()) content = OrderedJson::array({service::TextPart(std::move(content))});
  const auto is_own = [](const OrderedJson& part) {
    return !part.contains("type") || part["type"] != service::kAttachedPart;
  };
  const auto own_parts = static_cast<size_t>(std::count_if(content.begin(), content.end(), is_own));
  const auto at = static_cast<std::ptrdiff_t>(std::min(attachment.part, own_parts));
  content.insert(content.begin() + at, OrderedJson{{"type", service::kAttachedPart}, {"index", index}});
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<MediaList> Attach(std::span<const gemcut_attachment> attachments, OrderedJson& body) {
  if (std::ssize(attachments) > kMostMedia) {
    return Invalid("the chat has ", attachments.size(), " images and sounds, and the limit is ", kMostMedia,
                   "; leave out the older ones");
  }
  MediaList media;
  for (const gemcut_attachment& attachment : attachments) {
    RETURN_IF_ERROR(Given(attachment.medium, "medium"));
    media.push_back(attachment.medium->medium);
  }
  // A request of the wrong form is left as it is, for the service to refuse.
  if (!body.contains("messages") || !body["messages"].is_array()) return media;
  // Later places are filled first, so that no insertion moves the place of another.
  std::vector<size_t> order(attachments.size());
  std::iota(order.begin(), order.end(), size_t{0});
  std::ranges::sort(order, std::greater(), [&](size_t i) { return std::pair(attachments[i].part, i); });
  for (const size_t i : order) RETURN_IF_ERROR(Insert(attachments[i], i, body["messages"]));
  return media;
}

extern "C" {

gemcut_error* gemcut_image_from_file(const void* bytes, size_t size, const char* name, gemcut_medium** medium) {
  return NewMedium(name, "the image", medium,
                   [&](std::string_view named) { return FromBytes(Modality::Image, bytes, size, named); });
}

gemcut_error* gemcut_audio_from_file(const void* bytes, size_t size, const char* name, gemcut_medium** medium) {
  return NewMedium(name, "the audio", medium,
                   [&](std::string_view named) { return FromBytes(Modality::Audio, bytes, size, named); });
}

gemcut_error* gemcut_image_from_pixels(const uint8_t* rgb, size_t size, int32_t width, int32_t height, const char* name,
                                       gemcut_medium** medium) {
  return NewMedium(name, "the image", medium,
                   [&](std::string_view named) -> absl::StatusOr<std::shared_ptr<const Medium>> {
                     RETURN_IF_ERROR(Given(rgb, "rgb", size));
                     return Medium::FromPixels({width, height}, {rgb, size}, named);
                   });
}

gemcut_error* gemcut_audio_from_samples(const float* samples, size_t count, int32_t channels, int32_t rate,
                                        const char* name, gemcut_medium** medium) {
  return NewMedium(name, "the audio", medium,
                   [&](std::string_view named) -> absl::StatusOr<std::shared_ptr<const Medium>> {
                     RETURN_IF_ERROR(Given(samples, "samples", count));
                     return Medium::FromSamples({samples, count}, channels, rate, named);
                   });
}

void gemcut_medium_free(gemcut_medium* medium) { delete medium; }

}  // extern "C"
}  // namespace gemcut::capi
