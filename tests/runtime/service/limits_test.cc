// What one client may hold of the memory for answers, and of the queue.
#include "tests/runtime/service/scripted_service.h"

namespace gemcut::service {
namespace {

constexpr std::string_view kBareTemplate = "{{ messages[0].content }}";

OrderedJson AskingLogprobs(int64_t tokens, bool streams) {
  return {{"messages", {{{"role", "user"}, {"content", "Hi"}}}},
          {"max_tokens", tokens},
          {"logprobs", true},
          {"top_logprobs", 20},
          {"stream", streams}};
}

// The model has one sequence, so a later request ends after the earlier ones have.
void AwaitEarlierRequests(ScriptedService& service) { EXPECT_EQ(service.Post(AskingLogprobs(1, false)).status, 200); }

TEST(Unsent, ALongAnswerIsWrittenAPieceAtATime) {
  ScriptedService service(kBareTemplate);
  service.Dictate(std::string(600, 'a'));
  const Response response = service.Post(AskingLogprobs(600, false));
  EXPECT_EQ(response.content_type, "application/json");
  std::string body;
  while (const auto piece = response.stream->Next()) {
    EXPECT_LT(piece->size(), 400'000);
    body += *piece;
  }
  EXPECT_GT(body.size(), 800'000);
  const OrderedJson content = OrderedJson::parse(body)["choices"][0]["logprobs"]["content"];
  EXPECT_EQ(content.size(), 600);
  EXPECT_EQ(content[599]["bytes"], OrderedJson::array({97}));
  EXPECT_EQ(content[599]["top_logprobs"].size(), 20);
}

TEST(Unsent, AStreamThatIsReadLateComesInWholeEventsAndLosesNothing) {
  ScriptedService service(kBareTemplate);
  service.Dictate(std::string(300, 'a'));
  const Response response = service.Post(AskingLogprobs(300, true));
  AwaitEarlierRequests(service);
  size_t tokens = 0, pieces = 0;
  for (; const auto piece = response.stream->Next(); ++pieces) {
    for (const absl::string_view event : absl::StrSplit(*piece, "\n\n", absl::SkipEmpty())) {
      if (event != "data: [DONE]")
        tokens += OrderedJson::parse(event.substr(6))["choices"][0]["logprobs"]["content"].size();
    }
  }
  EXPECT_EQ(tokens, 300);
  EXPECT_GT(pieces, 1);
}

// A token with 20 others takes about 200 bytes, so a request may hold about 50.
constexpr int64_t kSmallBudget = 40'000;

TEST(Unsent, ARequestPastItsShareFailsAndGivesItBack) {
  ScriptedService service(kBareTemplate, kSmallBudget);
  service.Dictate(std::string(100, 'a'));
  for (int round = 0; round < 6; ++round) {
    const Response refused = service.Post(AskingLogprobs(100, false));
    EXPECT_EQ(refused.status, 400);
    EXPECT_THAT(refused.body, testing::HasSubstr("top_logprobs"));
    EXPECT_EQ(service.Post(AskingLogprobs(40, false)).status, 200);
  }
  const Response unread = service.Post(AskingLogprobs(100, true));
  AwaitEarlierRequests(service);
  EXPECT_THAT(*unread.stream->Next(), testing::HasSubstr("read the stream as it comes"));
  EXPECT_FALSE(unread.stream->Next());
}

TEST(Unsent, WhenAllIsHeldOnlyASmallReplyFits) {
  UnsentBudget budget = {.bytes = 4000};
  const auto holding = [&](size_t bytes) {
    auto mailbox = std::make_unique<Mailbox>([] { return false; }, true, std::chrono::milliseconds(0), budget);
    mailbox->Put(0, {.text = std::string(bytes, 'a')});
    return mailbox;
  };
  std::unique_ptr<Mailbox> large[] = {holding(1000), holding(1000), holding(1000), holding(1000)};
  EXPECT_TRUE(holding(5)->is_gone());
  EXPECT_FALSE(holding(4)->is_gone());
  EXPECT_EQ(large[0]->Take().size(), 1);
  EXPECT_EQ(budget.held, 4000);  // Until the reader comes back for more.
  large[0]->Take();
  EXPECT_FALSE(holding(1000)->is_gone());
}

TEST(Queue, ATenantThatFillsItDoesNotShutOutAnother) {
  QueueLimit queue(4);
  QueueLimit::Place greedy = queue.Enter("a", 128);
  EXPECT_THROW(queue.Enter("a"), ApiError);
  const QueueLimit::Place other = queue.Enter("b");
  EXPECT_THROW(queue.Enter("b"), ApiError);
  greedy.reset();
  EXPECT_NO_THROW(queue.Enter("b"));
}

}  // namespace
}  // namespace gemcut::service
