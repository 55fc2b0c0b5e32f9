// The fields of a request that give its reply a shape: a schema, and tools to call.
#pragma once

#include "runtime/service/field.h"
#include "runtime/service/text_model.h"

namespace gemcut::service {

// The shape has a schema if the request has one, a regex or choices, and no tools.
ReplyShape ReadAnswerShape(const Field& body);

// The shape has only the tools that may be called, and a style only if there are any.
ReplyShape ReadShape(const Field& body, const TextModel& model);

// The tools, with any members added that templates assume to be there.
OrderedJson ToolsForTemplate(const Field& tools);

}  // namespace gemcut::service
