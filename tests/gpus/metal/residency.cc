// A residency set, which logs the bytes that each request would wire.
#include <map>

#include "tests/gpus/metal/resources.h"

namespace gemcut::test_metal {
namespace {

struct ResidencySet : Object {
  Word Receive(const Message& m) override {
    if (m.selector == "addAllocation:") {
      auto& buffer = Argument<Buffer>(m, 0);
      pending[&buffer] = Held(buffer);
    } else if (m.selector == "removeAllocation:") {
      Require(pending.erase(&Argument<Buffer>(m, 0)) == 1, "a buffer is removed from a set that lacks it");
    } else if (m.selector == "commit") {
      members = pending;
    } else if (m.selector == "requestResidency" || m.selector == "endResidency") {
      SetWired(m.selector == "requestResidency");
    } else {
      Unknown(m);
    }
    return 0;
  }

  void SetWired(bool wanted) {
    Require(HasRunCommands(), "residency is requested before any command has run, so it would never end");
    is_wired = wanted;
    size_t bytes = 0;
    for (const auto& [buffer, held] : members) bytes += buffer->bytes.size();
    Log(R"({"resident":)" + std::to_string(wanted ? bytes : 0) + "}");
  }

  void Die() override { Require(!is_wired && members.empty(), "a residency set is released while it is in use"); }

  std::map<Buffer*, Held<Buffer>> pending, members;  // Changes take effect at a commit.
  bool is_wired = false;
};

}  // namespace

Object* NewResidencySet() { return new ResidencySet; }

}  // namespace gemcut::test_metal
