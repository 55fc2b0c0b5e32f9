// The chat page at /, as one file that loads nothing else.
#pragma once

#include <string>

namespace gemcut::server {

const std::string& ChatPage();

// A Content-Security-Policy under which only the page's own script runs, and it reaches only its own server.
const std::string& ChatPagePolicy();

}  // namespace gemcut::server
