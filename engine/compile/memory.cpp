#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include <pullback/engine/compile/passes.h>

namespace pullback::compiler {
namespace {

using kernels::Map;
using kernels::Term;

int64_t aligned(int64_t bytes) {
  constexpr auto kAlignment = static_cast<int64_t>(Backend::kAlignment);
  return (bytes + kAlignment - 1) / kAlignment * kAlignment;
}

bool is_at(const Value& value, Home home, int64_t place) {
  return value.home == home && value.place == place;
}

/// Copies what the plan did not compute into a value of its own, before any variable is overwritten.
void stage_assignments(Program& program) {
  for (Assignment& assignment : program.assignments) {
    const Value& value = program.values[assignment.value];
    if (value.home == Home::undecided || value.home == Home::arena) continue;
    if (!is_at(value, Home::variable, assignment.variable))
      assignment.value = program.add_copy(assignment.value);
  }
}

/// Appends the copies that bring results and assignments home. Variables are written last.
void commit(Program& program) {
  for (int i = 0; i < std::ssize(program.results); ++i) {
    int& result = program.results[i];
    if (!is_at(program.values[result], Home::result, i)) result = program.add_copy(result, Home::result, i);
  }
  stage_assignments(program);
  for (Assignment& assignment : program.assignments) {
    if (is_at(program.values[assignment.value], Home::variable, assignment.variable)) continue;
    assignment.value = program.add_copy(assignment.value, Home::variable, assignment.variable);
  }
}

/// For each value, the last step that reads or writes it, or -1.
std::vector<int> last_uses(const Program& program) {
  std::vector<int> last(program.values.size(), -1);
  for (int step = 0; step < std::ssize(program.steps); ++step) {
    for (const Reference& input : program.steps[step].inputs) last[input.value] = step;
    for (const Reference& output : program.steps[step].outputs) last[output.value] = step;
  }
  return last;
}

void place_results(Program& program) {
  std::vector<bool> assigned(program.values.size());
  for (const Assignment& assignment : program.assignments) assigned[assignment.value] = true;
  for (int i = 0; i < std::ssize(program.results); ++i) {
    int& result = program.results[i];
    Value& value = program.values[result];
    if (value.home == Home::undecided && !assigned[result]) {
      value.home = Home::result;
      value.place = i;
    } else {
      result = program.add_copy(result, Home::result, i);
    }
  }
}

/// Whether the step's `output` may take the memory of `old`, which it reads.
bool may_overwrite(const Step& step, size_t output, int old) {
  if (step.is_put())
    return step.inputs[0].value == old && step.inputs[1].value != old && step.inputs[2].value != old;
  const Map* map = step.as<Map>();
  if (map == nullptr) return false;
  const auto loads_old = [&](int term) {
    return term >= 0 && map->terms[term].input >= 0 && step.inputs[map->terms[term].input].value == old;
  };
  for (int index = 0; index < std::ssize(map->terms); ++index) {
    const Term& term = map->terms[index];
    if (loads_old(index) && (!term.layout.is_dense() || step.inputs[term.input].offset != 0)) return false;
    if (index > map->stores[output] && std::ranges::any_of(term.operands, loads_old)) return false;
  }
  return std::ranges::none_of(map->stores, loads_old);
}

/// Lets maps and puts write straight into variables, once nothing will read what those hold now. Only rows
/// are written before the last check, so that a failed check leaves every other variable as it was.
void place_assignments(Program& program) {
  const std::vector<int> last_read = last_uses(program);
  std::vector<int> last = last_read, writers(program.values.size());
  std::vector<int> target(program.values.size(), -1), occupant(program.variable_names.size(), -1);
  int last_check = -1;
  for (int index = 0; index < std::ssize(program.steps); ++index) {
    if (program.steps[index].is_check()) last_check = index;
    for (const Reference& output : program.steps[index].outputs) ++writers[output.value];
  }
  for (const Assignment& assignment : program.assignments) {
    target[assignment.value] = assignment.variable;
    occupant[assignment.variable] = assignment.old_value;
    last[assignment.value] = static_cast<int>(program.steps.size());
  }
  // The earlier puts in a chain are bound for the same variable as the last.
  for (size_t i = program.steps.size(); i-- > 0;) {
    const Step& step = program.steps[i];
    if (step.is_put() && target[step.inputs[0].value] < 0)
      target[step.inputs[0].value] = target[step.outputs[0].value];
  }

  for (int index = 0; index < std::ssize(program.steps); ++index) {
    const Step& step = program.steps[index];
    if (step.as<Map>() == nullptr && !step.is_put()) continue;
    // A GPU holds such a write back until the checks are done, and with it every step that reads the value.
    const auto is_read = [&](const Reference& output) { return last_read[output.value] > index; };
    if (!program.device.is_host() && !step.is_put() && last_check >= 0 &&
        std::ranges::any_of(step.outputs, is_read))
      continue;
    for (size_t output = 0; output < step.outputs.size(); ++output) {
      const int fresh = step.outputs[output].value, variable = target[fresh];
      Value& value = program.values[fresh];
      if (variable < 0 || value.home != Home::undecided || writers[fresh] != 1) continue;
      const int old = occupant[variable];
      if (index < last_check && !(step.is_put() && step.inputs[0].value == old)) continue;
      if (last[old] > index || (last[old] == index && !may_overwrite(step, output, old))) continue;
      value.home = Home::variable;
      value.place = variable;
      occupant[variable] = fresh;
    }
  }
}

/// Hands out the lowest gap that fits, or among very many, the tightest.
class Arena {
 public:
  /// Released memory rests until `rest` more bytes have been released. From `eager` bytes up, a value of just
  /// the same size may have the latest at once.
  Arena(int64_t rest, int64_t eager) : rest_(rest), eager_(eager) {}

  int64_t allocate(int64_t bytes) {
    const auto twin = bytes < eager_
                          ? resting_.rend()
                          : std::ranges::find(resting_.rbegin(), resting_.rend(), bytes, &Stretch::second);
    if (twin != resting_.rend()) {
      const int64_t offset = twin->first;
      resting_.erase(std::next(twin).base());
      resting_bytes_ -= bytes;
      return offset;
    }
    const int64_t offset = gap_for(bytes), room = remove_gap(offset);
    if (room > bytes) insert_gap(offset + bytes, room - bytes);
    size_ = std::max(size_, offset + bytes);
    return offset;
  }

  void release(int64_t offset, int64_t bytes) {
    resting_.emplace_back(offset, bytes);
    for (resting_bytes_ += bytes; resting_bytes_ > rest_; resting_.pop_front()) {
      resting_bytes_ -= resting_.front().second;
      add_gap(resting_.front().first, resting_.front().second);
    }
  }

  int64_t size() const { return size_; }

 private:
  using Stretch = std::pair<int64_t, int64_t>;  ///< An offset, and a size

  int64_t gap_for(int64_t bytes) const {
    constexpr int kMostLooks = 64;
    auto gap = gaps_.begin();
    for (int look = 0; look < kMostLooks; ++look, ++gap) {
      if (gap->second >= bytes) return gap->first;  // The last one always fits.
    }
    return by_size_.lower_bound({bytes, 0})->second;
  }

  void insert_gap(int64_t offset, int64_t bytes) {
    gaps_[offset] = bytes;
    by_size_.emplace(bytes, offset);
  }

  /// Returns its size, or 0 if none begins there.
  int64_t remove_gap(int64_t offset) {
    const auto gap = gaps_.extract(offset);
    if (gap) by_size_.erase({gap.mapped(), offset});
    return gap ? gap.mapped() : 0;
  }

  void add_gap(int64_t offset, int64_t bytes) {
    bytes += remove_gap(offset + bytes);
    const auto next = gaps_.lower_bound(offset);
    if (next != gaps_.begin() && std::prev(next)->first + std::prev(next)->second == offset) {
      offset = std::prev(next)->first;
      bytes += remove_gap(offset);
    }
    insert_gap(offset, bytes);
  }

  std::map<int64_t, int64_t> gaps_{{0, INT64_MAX / 2}};
  std::set<std::pair<int64_t, int64_t>> by_size_{{INT64_MAX / 2, 0}};
  std::deque<Stretch> resting_;
  int64_t rest_, eager_, resting_bytes_ = 0, size_ = 0;
};

/// Independent steps cannot run together if one takes over the other's memory. But where all threads share a
/// value, each would only take over its own part, which is in its cache.
Arena arena_for(const Program& program) {
  if (!program.device.is_host()) return {int64_t{64} << 20, INT64_MAX};
  if (program.threads == 1) return {0, INT64_MAX};
  return {int64_t{program.threads} << 22, program.threads * kLeastPartBytes};
}

void place_in_arena(Program& program, bool reuse) {
  const std::vector<int> last = last_uses(program);
  std::vector<bool> held(program.values.size());
  const auto room = [](const Value& value) { return aligned(std::max<int64_t>(value.bytes(), 1)); };
  Arena arena = arena_for(program);
  for (int index = 0; index < std::ssize(program.steps); ++index) {
    const Step& step = program.steps[index];
    for (const Reference& output : step.outputs) {
      Value& value = program.values[output.value];
      if (value.home != Home::undecided) continue;
      value.home = Home::arena;
      value.place = program.arena_bytes + arena.allocate(room(value));
      held[output.value] = reuse;
    }
    for (const auto* references : {&step.inputs, &step.outputs}) {
      for (const auto& [number, offset] : *references) {
        if (last[number] != index || !held[number]) continue;
        held[number] = false;
        arena.release(program.values[number].place - program.arena_bytes, room(program.values[number]));
      }
    }
  }
  program.arena_bytes += arena.size();
}

}  // namespace

void plan_memory(Program& program) {
  stage_assignments(program);
  place_results(program);
  place_assignments(program);
  commit(program);
  // On a GPU, steps are still to change their order.
  if (program.device.is_host()) place_in_arena(program, /*reuse=*/true);
}

void finish_memory(Program& program) {
  commit(program);
  place_in_arena(program, /*reuse=*/!program.device.is_host());
}

}  // namespace pullback::compiler
