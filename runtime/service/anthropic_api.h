// Anthropic's Messages API, as its clients and Claude Code use it.
#pragma once

#include "runtime/service/reply_writer.h"

namespace gemcut::service::anthropic {

ApiCall Read(const Field& body, const std::string& model_name);
std::unique_ptr<ReplyWriter> MakeWriter(const std::string& model_name);
OrderedJson ErrorBody(const ApiError& error);

}  // namespace gemcut::service::anthropic
