// Tools for a model whose chat template has none: the prompt describes them, and shows calls and results as text.
#pragma once

#include "runtime/text/json/json_text.h"

namespace gemcut::service {

// `tools` and `history` are as a template takes them. The history then has no calls and no message from a tool.
void DescribeTools(const OrderedJson& tools, OrderedJson& history);

}  // namespace gemcut::service
