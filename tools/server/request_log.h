// The line that the server logs for each request.
#pragma once

#include "runtime/service/exchange.h"
#include "tools/server/guard.h"

namespace gemcut::server {

// `status` is 0 if none was sent.
std::string LogLine(const Head& head, int status, const service::RequestRecord& record, double seconds);

}  // namespace gemcut::server
