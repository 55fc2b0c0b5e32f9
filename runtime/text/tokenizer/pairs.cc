#include "runtime/text/tokenizer/pairs.h"

#include <algorithm>

namespace gemcut {

absl::StatusOr<EnclosedText> JoinPair(const EnclosedText& query, const EnclosedText& document, size_t limit) {
  if (limit < 5) return Invalid("a limit of ", limit, " tokens leaves no room for two texts; raise it to at least 5");
  if (query.ids.size() < 2 || document.ids.size() < 2 || query.ids.front() != document.ids.front() ||
      query.ids.back() != document.ids.back())
    return Invalid("the tokenizer puts no [CLS] and [SEP] around a text; use the reranker's own tokenizer files");
  const size_t room = limit - 3;
  const size_t of_query = query.ids.size() - 2 + query.dropped,
               of_document = document.ids.size() - 2 + document.dropped;
  const size_t shorter = std::min({of_query, of_document, room / 2});
  const size_t longer = std::min(std::max(of_query, of_document), room - shorter);
  const auto [from_query, from_document] =
      of_query > of_document ? std::pair(longer, shorter) : std::pair(shorter, longer);
  std::vector<int32_t> ids(query.ids.begin(), query.ids.begin() + 1 + from_query);
  ids.push_back(query.ids.back());
  ids.insert(ids.end(), document.ids.begin() + 1, document.ids.begin() + 1 + from_document);
  ids.push_back(document.ids.back());
  return EnclosedText{std::move(ids), of_query + of_document - shorter - longer,
                      query.may_drop_more || document.may_drop_more};
}

}  // namespace gemcut
