#include <algorithm>

#include <pullback/engine/cuda/schedule.h>

namespace pullback::cuda {
namespace {

void postpone(size_t& wave, size_t earliest) { wave = std::max(wave, earliest); }

}  // namespace

template <class F>
void Schedule::visit(Region region, F f) {
  const auto split_at = [&](const char* address) {
    return turns_.try_emplace(address, std::prev(turns_.upper_bound(address))->second).first;
  };
  const auto end = split_at(region.data() + region.size());
  for (auto part = split_at(region.data()); part != end; ++part) f(part->second);
}

void Schedule::place(Grid grid, size_t wave) {
  if (waves_.size() <= wave) waves_.resize(wave + 1);
  waves_[wave].push_back(std::move(grid));
}

void Schedule::add_before_checks(Grid grid) {
  place(std::move(grid), 0);
  first_check_ = after_checks_ = 1;
}

void Schedule::add_check(Grid check, Region checked) {
  size_t wave = first_check_;
  visit(checked, [&](const Turns& turns) { postpone(wave, turns.read); });
  visit(checked, [&](Turns& turns) { postpone(turns.write, wave + 1); });
  postpone(after_checks_, wave + 1);
  place(std::move(check), wave);
}

void Schedule::add(Work work) {
  if (work.grids.empty()) return;
  size_t first = work.awaits_checks ? after_checks_ : 0;
  if (work.has_checks) postpone(first, first_check_);
  if (work.is_last) postpone(first, waves_.size());
  for (const Region region : work.reads)
    visit(region, [&](const Turns& turns) { postpone(first, turns.read); });
  for (const Region region : work.writes)
    visit(region, [&](const Turns& turns) { postpone(first, turns.write); });

  const size_t end = first + (work.in_any_order ? 1 : work.grids.size());
  for (const Region region : work.reads) visit(region, [&](Turns& turns) { postpone(turns.write, end); });
  for (const Region region : work.writes) visit(region, [&](Turns& turns) { turns = {end, end}; });
  if (work.has_checks) postpone(after_checks_, end);
  for (size_t i = 0; i < work.grids.size(); ++i)
    place(std::move(work.grids[i]), work.in_any_order ? first : first + i);
}

}  // namespace pullback::cuda
