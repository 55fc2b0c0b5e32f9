// The C API: logits and embeddings. A result is complete before the caller's buffer is written.
#include "runtime/capi/open_model.h"

struct gemcut_session {
  std::shared_ptr<const gemcut::capi::OpenModel> open;
  std::unique_ptr<gemcut::Model> model;  // After a rewind, it may hold fewer tokens than `tokens`.
  std::vector<int32_t> tokens = {};
  std::vector<gemcut::EntryKind> entries = {};  // By token.
  std::vector<float> row = {};                  // Reused for one token's logits, to avoid page faults at each step.
};

namespace gemcut::capi {
namespace {

// Recomputes the tokens that a rewind lost, each with the entry point that first computed it.
absl::Status CatchUp(gemcut_session& session) {
  for (size_t first = 0; (first = session.model->tokens().size()) < session.tokens.size();) {
    size_t end = first;
    while (end < session.tokens.size() && session.entries[end] == session.entries[first]) ++end;
    RETURN_IF_ERROR(session.model->Extend(std::span(session.tokens).subspan(first, end - first),
                                          {.entry = session.entries[first]}));
  }
  return absl::OkStatus();
}

absl::Status Step(gemcut_session& session, std::span<const int32_t> ids, int64_t wanted, std::span<float> result) {
  std::vector<float> rows;
  std::vector<float>& logits = wanted == 1 ? session.row : rows;
  logits.clear();
  logits.reserve(result.size());
  const auto keep = [&](int64_t /*index*/, LogitsRow row) {
    logits.insert(logits.end(), row.values.begin(), row.values.end());
    return absl::OkStatus();
  };
  const auto report = [&](int64_t done) { ReportProgress("prompt", done, std::ssize(ids)); };
  const EntryKind entry = ids.size() == 1 ? EntryKind::Decode : EntryKind::Prefill;
  session.model->Rewind(std::ssize(session.tokens));
  RETURN_IF_ERROR(CatchUp(session));
  RETURN_IF_ERROR(session.model->Extend(ids, {.entry = entry, .wanted = wanted, .sink = keep, .progress = report}));
  if (entry == EntryKind::Prefill) session.model->Mark();
  session.entries.resize(session.tokens.size() + ids.size(), entry);
  session.tokens.insert(session.tokens.end(), ids.begin(), ids.end());
  std::ranges::copy(logits, result.begin());
  return absl::OkStatus();
}

}  // namespace

extern "C" {

gemcut_error* gemcut_session_new(gemcut_model* model, gemcut_watch* watch, gemcut_session** session) {
  return Guarded(watch, [&] {
    RETURN_IF_ERROR(Usable(model, "model"));
    RETURN_IF_ERROR(Given(session, "session"));
    if (model->open->artifact->manifest().embedding() != nullptr) {
      return Invalid("this model is an encoder, and gives no logits; ask it for embeddings");
    }
    ASSIGN_OR_RETURN(const EngineOptions engine, model->open->StartEngine());
    ASSIGN_OR_RETURN(auto loaded, LoadModel(model->open->artifact, engine));
    RETURN_IF_ERROR(CheckInterrupt());
    *session = new gemcut_session{model->open, std::move(loaded)};
    return absl::OkStatus();
  });
}

void gemcut_session_free(gemcut_session* session) { Free(session); }

gemcut_error* gemcut_session_step(gemcut_session* session, const int32_t* ids, size_t count, size_t wanted,
                                  float* logits, size_t size, gemcut_watch* watch) {
  return Guarded(watch, [&] {
    RETURN_IF_ERROR(Usable(session, "session"));
    RETURN_IF_ERROR(Given(ids, "ids", count));
    RETURN_IF_ERROR(Given(logits, "logits", size));
    if (wanted > count) return Invalid("`wanted` is ", wanted, ", and there are ", count, " tokens; want fewer");
    if (std::cmp_greater(count, session->model->context_size() - std::ssize(session->tokens))) {
      return Invalid(count, " tokens after ", session->tokens.size(), " are past the context of ",
                     session->model->context_size(), "; give fewer, or rewind");
    }
    const size_t needed = wanted * session->model->vocab_size();
    if (size != needed) return WrongSize("logits", size, needed);
    return Step(*session, {ids, count}, static_cast<int64_t>(wanted), {logits, size});
  });
}

size_t gemcut_session_length(const gemcut_session* session) { return session == nullptr ? 0 : session->tokens.size(); }

gemcut_error* gemcut_session_rewind(gemcut_session* session, size_t length) {
  return Guarded(nullptr, [&] {
    RETURN_IF_ERROR(Usable(session, "session"));
    if (length > session->tokens.size()) {
      return Invalid("`length` is ", length, ", and the session has ", session->tokens.size(), " tokens; keep fewer");
    }
    session->tokens.resize(length);
    session->entries.resize(length);
    return absl::OkStatus();
  });
}

gemcut_error* gemcut_embed(gemcut_model* model, const char* const* texts, const size_t* text_sizes, size_t count,
                           const char* prompt_name, float* vectors, size_t size, gemcut_watch* watch) {
  return Guarded(watch, [&] {
    ASSIGN_OR_RETURN(service::Service * service, ServiceOf(model));
    RETURN_IF_ERROR(Given(texts, "texts", count));
    RETURN_IF_ERROR(Given(vectors, "vectors", size));
    ASSIGN_OR_RETURN(service::Embeddings * embeddings, service->resident()->encoder());
    if (size != count * embeddings->size()) return WrongSize("vectors", size, count * embeddings->size());
    OrderedJson body = {{"input", OrderedJson::array()}};
    if (prompt_name != nullptr) body["prompt_name"] = prompt_name;
    for (size_t i = 0; i < count; ++i) {
      RETURN_IF_ERROR(Given(texts[i], Cat("texts[", i, "]"), text_sizes == nullptr ? 1 : text_sizes[i]));
      body["input"].push_back(
          std::string_view(texts[i], text_sizes == nullptr ? std::strlen(texts[i]) : text_sizes[i]));
    }
    if (count == 0) return absl::OkStatus();
    service::Embeddings::Order order;
    const auto refusal = service::CatchRefusal([&] { order = embeddings->Read(service::Field(body), count); });
    if (refusal) return service::StatusOf(*refusal);
    std::vector<float> all;
    RETURN_IF_ERROR(embeddings->Embed(order, [&](int64_t index, std::span<float> vector) {
      all.insert(all.end(), vector.begin(), vector.end());
      ReportProgress("texts", index + 1, static_cast<int64_t>(count));
      return absl::OkStatus();
    }));
    std::ranges::copy(all, vectors);
    return absl::OkStatus();
  });
}

}  // extern "C"
}  // namespace gemcut::capi
