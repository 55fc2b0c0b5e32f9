#include "runtime/service/reply_writer.h"

#include "runtime/platform/interrupt.h"
#include "runtime/platform/stopwatch.h"

namespace gemcut::service {
namespace {

class WrittenStream : public Stream {
 public:
  WrittenStream(std::unique_ptr<ReplyWriter> writer, std::unique_ptr<ReplyStream> replies,
                std::chrono::duration<double> patience)
      : writer_(std::move(writer)),
        replies_(std::move(replies)),
        patience_(patience),
        opening_(writer_->Begin(replies_->prompt_tokens())) {}

  std::optional<std::string> Next() override try {
    std::string text = std::exchange(opening_, {});
    const Stopwatch silence;
    while (text.empty() && replies_ && !replies_->is_over()) {
      Need(CheckInterrupt());
      text = Write(replies_->Take());
      if (text.empty() && silence.seconds() >= patience_.count()) text = writer_->Heartbeat();
    }
    return text.empty() ? std::nullopt : std::optional(std::move(text));
  } catch (const ApiError& error) {
    return Abandon(error);
  } catch (const std::bad_alloc&) {
    return Abandon(ErrorOf(OutOfMemory()));
  }

  OrderedJson Whole() {
    while (!replies_->is_over()) Write(replies_->Take());
    return writer_->Whole();
  }

 private:
  std::string Write(const std::vector<ReplyEvent>& events) {
    std::string text;
    for (const ReplyEvent& event : events) {
      if (const auto* more = std::get_if<ChoiceDelta>(&event)) text += writer_->Add(more->delta);
      if (const auto* end = std::get_if<ChoiceEnd>(&event)) end_ = *end;
      if (const auto* usage = std::get_if<Usage>(&event)) text += writer_->End(end_, *usage);
      if (const auto* error = std::get_if<ApiError>(&event)) throw ApiError(*error);
    }
    return text;
  }

  std::string Abandon(const ApiError& error) {
    replies_.reset();
    return writer_->Fail(error);
  }

  std::unique_ptr<ReplyWriter> writer_;
  std::unique_ptr<ReplyStream> replies_;
  std::chrono::duration<double> patience_;
  std::string opening_;
  ChoiceEnd end_ = {};
};

}  // namespace

Response WriteReply(std::unique_ptr<ReplyWriter> writer, std::unique_ptr<ReplyStream> replies, bool streams,
                    const Client& client) {
  const char* const type = writer->stream_type();
  auto stream = std::make_unique<WrittenStream>(std::move(writer), std::move(replies), client.heartbeat_interval);
  if (streams) return {.content_type = type, .stream = std::move(stream)};
  return {.body = JsonText(stream->Whole())};
}

std::string NamedEvent(std::string_view type, const OrderedJson& members) {
  OrderedJson data = {{"type", type}};
  data.update(members);
  return Cat("event: ", type, "\ndata: ", JsonText(data), "\n\n");
}

}  // namespace gemcut::service
