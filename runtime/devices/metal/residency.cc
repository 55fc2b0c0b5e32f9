#include "runtime/devices/metal/residency.h"

#include "runtime/devices/metal/api.h"

namespace gemcut::metal {
namespace {

// A request lapses as idle buffers do, so it is repeated.
constexpr std::chrono::milliseconds kRequestPeriod(500);
constexpr std::chrono::minutes kTimeToStayWired(5);

}  // namespace

template <typename Send>
void Residency::WithSet(Send send) {
  const std::scoped_lock lock(mutex_);
  const Pool pool;
  send(set_.get());
}

Residency::Residency(Owned set)
    : set_(std::move(set)),
      heartbeat_(
          kRequestPeriod, kTimeToStayWired / kRequestPeriod, [this] { WithSet(std::cref(residency_set::kRequest)); },
          [this] { WithSet(std::cref(residency_set::kEnd)); }) {}

void Residency::Add(Id buffer) {
  WithSet([&](Id set) {
    residency_set::kAdd(set, buffer);
    residency_set::kCommit(set);
  });
}

void Residency::Remove(Id buffer) {
  WithSet([&](Id set) {
    residency_set::kRemove(set, buffer);
    residency_set::kCommit(set);
  });
}

}  // namespace gemcut::metal
