#include <spirv_cross/spirv_cross_c.h>

#include "absl/cleanup/cleanup.h"
#include "backends/gpu/metal/source.h"
#include "backends/gpu/spirv/spirv.h"
#include "runtime/artifact/format.h"

namespace gemcut::metal {
namespace {

bool Bind(spvc_compiler compiler, unsigned set, unsigned binding, unsigned index) {
  spvc_msl_resource_binding place;
  spvc_msl_resource_binding_init(&place);
  place.stage = SpvExecutionModelGLCompute;
  place.desc_set = set;
  place.binding = binding;
  place.msl_buffer = index;
  return spvc_compiler_msl_add_resource_binding(compiler, &place) == SPVC_SUCCESS;
}

// Returns null on a failure.
const char* Cross(spvc_context context, const std::vector<uint32_t>& words, size_t bindings) {
  spvc_parsed_ir parsed = nullptr;
  spvc_compiler compiler = nullptr;
  spvc_compiler_options options = nullptr;
  if (spvc_context_parse_spirv(context, words.data(), words.size(), &parsed) != SPVC_SUCCESS ||
      spvc_context_create_compiler(context, SPVC_BACKEND_MSL, parsed, SPVC_CAPTURE_MODE_TAKE_OWNERSHIP, &compiler) !=
          SPVC_SUCCESS ||
      spvc_compiler_create_compiler_options(compiler, &options) != SPVC_SUCCESS) {
    return nullptr;
  }
  spvc_compiler_options_set_uint(options, SPVC_COMPILER_OPTION_MSL_VERSION, SPVC_MAKE_MSL_VERSION(3, 0, 0));
  spvc_compiler_options_set_bool(options, SPVC_COMPILER_OPTION_MSL_FORCE_NATIVE_ARRAYS, SPVC_TRUE);
  // Without temporaries, a shuffle could move into one arm of a select, which only part of its SIMD-group would reach.
  spvc_compiler_options_set_bool(options, SPVC_COMPILER_OPTION_FORCE_TEMPORARY, SPVC_TRUE);
  bool is_ready = spvc_compiler_install_compiler_options(compiler, options) == SPVC_SUCCESS &&
                  Bind(compiler, SPVC_MSL_PUSH_CONSTANT_DESC_SET, SPVC_MSL_PUSH_CONSTANT_BINDING, kMetalConstantsIndex);
  for (unsigned binding = 0; binding < bindings; ++binding) is_ready = is_ready && Bind(compiler, 0, binding, binding);
  const char* source = nullptr;
  return is_ready && spvc_compiler_compile(compiler, &source) == SPVC_SUCCESS ? source : nullptr;
}

}  // namespace

absl::StatusOr<std::string> ThroughSpirv(mlir::Operation* kernel, const schema::ShaderT& shader) {
  // SPIRV-Cross would turn each marked operation into a call of an unoptimised function. A pragma does the same for
  // all.
  ASSIGN_OR_RETURN(const std::vector<uint32_t> words, gpu::ToSpirv(kernel, shader, /*marks_arithmetic=*/false));
  spvc_context context = nullptr;
  GEMCUT_CHECK(spvc_context_create(&context) == SPVC_SUCCESS);
  const absl::Cleanup destroy = [context] { spvc_context_destroy(context); };
  if (const char* source = Cross(context, words, shader.bindings.size())) return source;
  return absl::InternalError(Cat("SPIRV-Cross failed on the shader ", shader.name, ": ",
                                 spvc_context_get_last_error_string(context), "; please report it"));
}

}  // namespace gemcut::metal
