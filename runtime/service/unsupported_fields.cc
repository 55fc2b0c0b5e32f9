#include "runtime/service/unsupported_fields.h"

namespace gemcut::service {
namespace {

// A field that only tunes another, as `mirostat_tau` does, is not listed. Nor is one that changes only the speed.
struct Unsupported {
  const char* name;
  std::string_view neutral = {};  // The values that ask for nothing, in JSON, beside those that are empty.
  std::string_view remedy = "leave it out";
};

constexpr std::string_view kUseSchema = "give a JSON Schema in response_format";
constexpr std::string_view kUseLogprobs = "use logprobs";
constexpr std::string_view kUseParts = "put image_url or input_audio parts in a chat message's content";
constexpr std::string_view kUseEffort = "use reasoning_effort or max_tokens";

constexpr Unsupported kOfGeneration[] = {
    // OpenAI's.
    {"audio"},
    {"function_call", R"("none")", "use tool_choice"},
    {"functions", "", "use tools"},
    {"modalities", R"(["text"])", R"(give ["text"])"},
    {"moderation"},
    {"suffix"},
    {"verbosity", R"("medium")", "ask for it in the prompt"},
    // llama-server's.
    {"adaptive_target", "-1"},
    {"chat_format", "0"},
    {"chat_parser"},
    {"dry_multiplier", "0", "use repetition_penalty"},
    {"dynatemp_range", "0", "use temperature"},
    {"generation_prompt", "", "use continue_final_message"},
    {"grammar", "", kUseSchema},
    {"grammar_lazy", "false"},
    {"grammar_triggers"},
    {"image_data", "", kUseParts},
    {"lora", "", "give an adapter's name as the model"},
    {"min_keep", "0, 1"},
    {"mirostat", "0"},
    {"n_cmpl", "1", "use n"},
    {"n_indent", "0"},
    {"n_probs", "0", kUseLogprobs},
    {"parse_tool_calls", "true"},
    {"post_sampling_probs", "false"},
    {"preserved_tokens"},
    {"reasoning_budget", "-1", kUseEffort},
    {"reasoning_budget_tokens", "-1", kUseEffort},
    {"reasoning_format", R"("auto", "deepseek")", "read the thought from reasoning_content"},
    {"response_fields"},
    {"return_tokens", "false", kUseLogprobs},
    {"samplers", R"("edskypmxt", ["penalties", "dry", "top_n_sigma", "top_k", "typ_p", "top_p", "min_p", "xtc",
                    "temperature"])"},
    {"t_max_predict_ms", "-1, 0", "use max_tokens"},
    {"tfs_z", "1"},
    {"thinking_budget_tokens", "-1", kUseEffort},
    {"top_n_sigma", "-1, 0"},
    {"typ_p", "1"},
    {"typical_p", "1"},
    {"xtc_probability", "0"},
    // vLLM's.
    {"allowed_token_ids", "", "use logit_bias"},
    {"bad_words", "", "use logit_bias"},
    {"ec_transfer_params"},
    {"guided_grammar", "", kUseSchema},
    {"guided_whitespace_pattern"},
    {"kv_transfer_params"},
    {"length_penalty", "1"},
    {"logits_processors"},
    {"logprob_token_ids", "", kUseLogprobs},
    {"mm_processor_kwargs", "", "edit the checkpoint's processor config"},
    {"multi_modal_data", "", kUseParts},
    {"prompt_embeds", "", "use prompt"},
    {"prompt_logprobs", "", "use echo with logprobs, in /v1/completions"},
    {"repetition_detection"},
    {"return_prompt_text", "false"},
    {"return_token_ids", "false", kUseLogprobs},
    {"return_tokens_as_token_ids", "false"},
    {"skip_special_tokens", "true"},
    {"structural_tag", "", kUseSchema},
    {"thinking_token_budget", "-1", kUseEffort},
    {"truncate_prompt_tokens", "", "shorten the prompt"},
    {"use_beam_search", "false"},
    {"vllm_xargs"},
    {"watermarking", "false"},
    // Ollama's.
    {"images", "", kUseParts},
    // transformers' own, which its users send to any server.
    {"generation_config", "", "give its settings as fields"},
    {"no_repeat_ngram_size", "0", "use repetition_penalty"},
    {"num_beams", "1"},
    // Where a schema, or all of the above, ends up when it is wrapped wrongly.
    {"extra_body", "", "give its members as fields of the body"},
    {"format", "", kUseSchema},
    {"guided_decoding", "", kUseSchema},
    {"schema", "", kUseSchema},
};

constexpr Unsupported kOfEmbedding[] = {
    {"add_special_tokens", "true"},
    {"embed_dtype", R"("float32")"},
    {"endianness", R"("native", "little")"},
    {"extra_body", "", "give its members as fields of the body"},
    {"lora", "", "give an adapter's name as the model"},
    {"messages", "", "use input"},
    {"truncation_side", R"("right")"},
};

constexpr Unsupported kOfTokenizing[] = {
    {"messages", "", "use content"},
    {"prompt", "", "use content"},
    {"return_token_strs", "false", "use with_pieces"},
};

}  // namespace

void RefuseUnsupported(const Field& body, RequestKind kind) {
  const std::span<const Unsupported> tables[] = {kOfGeneration, kOfEmbedding, kOfTokenizing};
  for (const auto& [name, neutral, remedy] : tables[static_cast<int>(kind)]) {
    const Field field = body[name];
    if (field.is_empty()) continue;
    const OrderedJson values = OrderedJson::parse(Cat("[", neutral, "]"));
    if (std::find(values.begin(), values.end(), field.json()) == values.end())
      field.Refuse("is not supported; ", remedy);
  }
}

}  // namespace gemcut::service
