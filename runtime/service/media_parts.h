// The parts of a request's messages that are images or sounds. They hold data: no URL or path is ever opened.
#pragma once

#include "runtime/service/field.h"
#include "runtime/service/text_model.h"

namespace gemcut::service {

// The type of a part that the library writes in place of data. Its "index" names one of the call's own media.
inline constexpr const char* kAttachedPart = "attached";

// Gathers a request's media, and decodes them only once all else in its messages has been accepted.
class MediaParts {
 public:
  // Both must outlive it, and so must the request's body.
  explicit MediaParts(const TextModel& model, const MediaList& attached) : model_(model), attached_(attached) {}

  // If `part` is a medium, keeps it and gives the part that a chat template takes in its place.
  std::optional<OrderedJson> Add(const Field& part);

  // Those of the media so far.
  const MediaMarkers& markers() const { return markers_; }

  // `order` is as in RenderedChat.
  MediaList Decode(std::span<const size_t> order) const;

 private:
  struct Part {
    Modality modality;
    std::string path;
    std::string_view base64 = {};
    std::shared_ptr<const Medium> attached = {};
  };

  std::optional<Part> Read(const Field& part) const;

  const TextModel& model_;
  const MediaList& attached_;
  std::vector<Part> parts_;
  MediaMarkers markers_;
};

// Whether a body seems to have media, and so may be slow to read however small it is.
bool MentionsMedia(std::string_view body);

// The size of all the keys and strings in a body, other than the data of its media.
size_t TextBytes(const OrderedJson& body);

}  // namespace gemcut::service
