// gemcut rerank: orders documents by their relevance to a query.
#include "runtime/executor/embedder.h"
#include "runtime/executor/reranking.h"
#include "runtime/platform/interrupt.h"
#include "runtime/text/json/json_text.h"
#include "runtime/text/tokenizer/pairs.h"
#include "tools/gemcut/console.h"
#include "tools/gemcut/model_source.h"
#include "tools/gemcut/text_input.h"
#include "tools/gemcut/verbs.h"
#include "tools/terminal/progress_bar.h"

namespace gemcut::cli {
namespace {

absl::StatusOr<std::vector<Embedder::Text>> PairsOf(const std::string& query, const TextList& documents,
                                                    const Tokenizer& tokenizer, size_t limit, bool truncates) {
  ASSIGN_OR_RETURN(const EnclosedText first, tokenizer.EncodeEnclosed(query, limit));
  std::vector<Embedder::Text> pairs;
  int64_t cut = 0;
  for (const std::string& document : documents.texts) {
    RETURN_IF_ERROR(CheckInterrupt());
    ASSIGN_OR_RETURN(const EnclosedText second, tokenizer.EncodeEnclosed(document, limit));
    ASSIGN_OR_RETURN(EnclosedText pair, JoinPair(first, second, limit));
    if (pair.dropped > 0 && !truncates) {
      return Invalid(documents.NameOf(pairs.size()), " and the query have ", pair.may_drop_more ? "at least " : "",
                     limit + pair.dropped, " tokens, and the limit is ", limit, "; shorten them, or give --truncate");
    }
    cut += pair.dropped > 0 ? 1 : 0;
    pairs.push_back(std::move(pair.ids));
  }
  if (cut > 0) Notice(Cat("cut ", cut, " of ", pairs.size(), " pairs to ", limit, " tokens"));
  return pairs;
}

}  // namespace

absl::Status Rerank(const RerankOptions& options) {
  ASSIGN_OR_RETURN(const std::string query, DecodeText(options.query.value_or(""), "the query", LineEnds::kAsSaved));
  ASSIGN_OR_RETURN(const TextList documents, ReadTextList(options.documents, options.file));
  ASSIGN_OR_RETURN(const auto artifact, OpenForResults(Accepts::kReranker, options.model, options.engine));
  ASSIGN_OR_RETURN(const Tokenizer tokenizer, OpenTokenizer(artifact->tokenizer(), options.model));
  ASSIGN_OR_RETURN(const EngineOptions engine, StartEngine(*artifact, options.model, options.engine));
  ASSIGN_OR_RETURN(Embedder embedder, Embedder::Load(artifact, engine));
  ASSIGN_OR_RETURN(const auto pairs, PairsOf(query, documents, tokenizer, embedder.context_size(), options.truncate));
  std::vector<float> scores;
  {
    ProgressBar bar("scoring");
    RETURN_IF_ERROR(embedder.Embed(pairs, [&](int64_t index, std::span<float> score) {
      bar.Update(index, pairs.size());
      scores.push_back(score.front());
      return absl::OkStatus();
    }));
  }
  for (const size_t index : Ranking(scores, options.top.value_or(std::ssize(scores)))) {
    RETURN_IF_ERROR(Print(Cat(R"({"index":)", index, R"(,"score":)", JsonNumber(scores[index]), R"(,"document":)",
                              JsonText(documents.texts[index]), "}\n")));
  }
  return absl::OkStatus();
}

}  // namespace gemcut::cli
