#include <algorithm>

#include <pullback/engine/files/checksum.h>
#include <pullback/engine/graph/node.h>
#include <pullback/runs/save_schedule.h>

namespace pullback {
namespace {

/// Roughly the bytes that are not blank, from a sample of the pages.
double bytes_to_write(const Variable& variable) {
  constexpr size_t kSamples = 64;
  const Node& node = detail::live(variable).node();
  const size_t page = blank_page().size(), stride = node.bytes() / kSamples;
  if (stride < page || !node.device.is_host()) return static_cast<double>(node.bytes());
  size_t filled = 0;
  for (size_t i = 0; i < kSamples; ++i)
    filled += std::string_view(node.data() + i * stride, page) == blank_page() ? 0 : stride;
  return static_cast<double>(filled);
}

}  // namespace

bool SaveSchedule::is_due(bool is_fragile) {
  constexpr double kShareOfTime = 0.02, kBytesPerSecond = 200e6, kSmallBytes = 16e6, kBriefSeconds = 0.5;
  const double waited = since_save_.seconds();
  if (waited < least_wait_ || (waited < checkpoint_seconds_ && !is_fragile)) return false;
  // The last save says little about the next while a replay is filling.
  double bytes = 0;
  for (const auto& [name, variable] : learner_.state()) bytes += bytes_to_write(variable);
  if (waited >= checkpoint_seconds_ && bytes < kSmallBytes && last_cost_ < kBriefSeconds) return true;
  least_wait_ = std::max(last_cost_, bytes / kBytesPerSecond) / kShareOfTime;
  return waited >= least_wait_;
}

void SaveSchedule::note_save(double seconds) {
  last_cost_ = seconds;
  least_wait_ = 0;
  since_save_ = {};
}

}  // namespace pullback
