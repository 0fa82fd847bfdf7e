#include <algorithm>
#include <map>

#include <pullback/engine/compile/grouping.h>

namespace pullback::compiler {
namespace {

// A group stays open until something needs its finished output. Open groups never depend on each other, so
// any of them can merge without making a cycle.
class Grouper {
 public:
  Grouper(const Program& program, const GroupRule& rule)
      : steps_(program.steps),
        rule_(rule),
        producers_(program.producers()),
        place_(steps_.size(), kEmitted) {}

  std::vector<Group> run() {
    for (int step = 0; step < std::ssize(steps_); ++step) add(step);
    flush();
    return std::move(emitted_);
  }

 private:
  static constexpr int kEmitted = -1, kWaiting = -2;  // Any other place is an open group's number

  struct Open {
    Group group;
    double weight = 0;
  };

  int place_of(const Reference& input) const {
    const int producer = producers_[input.value];
    return producer < 0 ? kEmitted : place_[producer];
  }

  void add(int index) {
    const Step& step = steps_[index];
    // Whatever reads an array goes before a put, which can then overwrite it.
    if (step.is_put()) flush();
    int64_t neighbour = 0;
    bool needs_waiting = false;
    for (const Reference& input : step.inputs) {
      const int place = place_of(input);
      needs_waiting = needs_waiting || place == kWaiting;
      if (place >= 0 && neighbour == 0) neighbour = open_.at(place).group.key;
    }
    if (const int64_t key = rule_.key(step, neighbour); key != 0) {
      if (needs_waiting) flush();
      join(index, key);
    } else if (needs_waiting || (neighbour != 0 && rule_.lone_steps_wait())) {
      place_[index] = kWaiting;
      waiting_.push_back(index);
    } else {
      for (const Reference& input : step.inputs) {
        if (const int place = place_of(input); place >= 0) close(place);
      }
      emitted_.push_back({0, {index}});
    }
  }

  void join(int index, int64_t key) {
    const Step& step = steps_[index];
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      const int place = place_of(step.inputs[i]);
      if (place < 0) continue;
      const Step& producer = steps_[producers_[step.inputs[i].value]];
      if (open_.at(place).group.key != key || !rule_.streams(producer, step, i, key)) close(place);
    }
    int home = index, streamed = 0;
    open_[home] = {{key, {index}}};
    place_[index] = home;
    for (const Reference& input : step.inputs) {
      const int place = place_of(input);
      if (place < 0) continue;
      if (place != home &&
          open_.at(home).weight + open_.at(place).weight + rule_.weight(step, streamed + 1) > 1) {
        close(place);
      } else {
        home = merge(home, place);
        ++streamed;
      }
    }
    open_.at(home).weight += rule_.weight(step, streamed);
  }

  int merge(int kept, int gone) {
    if (kept == gone) return kept;
    if (open_.at(kept).group.steps.size() < open_.at(gone).group.steps.size()) std::swap(kept, gone);
    const Open absorbed = std::move(open_.extract(gone).mapped());
    Open& into = open_.at(kept);
    into.weight += absorbed.weight;
    for (const int step : absorbed.group.steps) {
      into.group.steps.push_back(step);
      place_[step] = kept;
    }
    return kept;
  }

  void close(int place) {
    Group group = std::move(open_.extract(place).mapped().group);
    std::ranges::sort(group.steps);
    for (const int step : group.steps) place_[step] = kEmitted;
    emitted_.push_back(std::move(group));
  }

  /// Open groups are independent, so those of one key can share a launch.
  void merge_unrelated() {
    std::map<int64_t, int> latest;
    std::vector<int> places;
    for (const auto& [place, open] : open_) places.push_back(place);
    for (const int place : places) {
      const auto [entry, is_first] = latest.emplace(open_.at(place).group.key, place);
      const bool fits = !is_first && open_.at(entry->second).weight + open_.at(place).weight <= 1;
      entry->second = fits ? merge(entry->second, place) : place;
    }
  }

  void flush() {
    if (!rule_.lone_steps_wait()) merge_unrelated();
    while (!open_.empty()) close(open_.begin()->first);
    for (const int step : waiting_) {
      place_[step] = kEmitted;
      emitted_.push_back({0, {step}});
    }
    waiting_.clear();
  }

  const std::vector<Step>& steps_;
  const GroupRule& rule_;
  std::vector<int> producers_, place_, waiting_;
  std::map<int, Open> open_;
  std::vector<Group> emitted_;
};

}  // namespace

std::vector<Group> group_steps(const Program& program, const GroupRule& rule) {
  return Grouper(program, rule).run();
}

std::vector<bool> escaping_values(const Program& program, const std::vector<Group>& groups) {
  std::vector<int> outside_uses = program.use_counts();
  std::vector<const Group*> writer(program.values.size());
  for (const Group& group : groups) {
    for (const int step : group.steps) {
      for (const Reference& input : program.steps[step].inputs)
        outside_uses[input.value] -= writer[input.value] == &group ? 1 : 0;
      for (const Reference& output : program.steps[step].outputs) writer[output.value] = &group;
    }
  }
  return {outside_uses.begin(), outside_uses.end()};
}

}  // namespace pullback::compiler
