#include <algorithm>
#include <deque>
#include <map>
#include <numeric>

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
    std::deque<int> queue(steps_.size());
    std::iota(queue.begin(), queue.end(), 0);
    while (!queue.empty() || !open_.empty()) {
      if (!queue.empty() && add(queue.front())) {
        queue.pop_front();
        continue;
      }
      close_all();
      queue.insert(queue.begin(), waiting_.begin(), waiting_.end());
      waiting_.clear();
      next_group_waits_ = false;
    }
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

  /// Returns false, having done nothing, if the open groups must be closed first.
  bool add(int index) {
    constexpr size_t kLookahead = 256;
    const Step& step = steps_[index];
    // Whatever reads an array goes before a put, which can then overwrite it.
    if (step.is_put() && !open_.empty()) return false;
    if (next_group_waits_ && waiting_.size() >= kLookahead) return false;
    int64_t neighbour = 0;
    bool waits = false;
    for (const Reference& input : step.inputs) {
      const int place = place_of(input);
      waits = waits || place == kWaiting;
      if (place >= 0 && neighbour == 0) neighbour = open_.at(place).group.key;
    }
    const int64_t key = rule_.key(step, neighbour);
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (!needs_whole(step, i, key)) continue;
      if (rule_.steps_wait()) {
        waits = true;
      } else {
        close(place_of(step.inputs[i]));
      }
    }
    if (waits) {
      place_[index] = kWaiting;
      waiting_.push_back(index);
      next_group_waits_ = next_group_waits_ || rule_.key(step, 0) != 0;
    } else if (key == 0) {
      place_[index] = kEmitted;
      emitted_.push_back({0, {index}});
    } else if (neighbour == 0 && next_group_waits_) {
      return false;  // Unrelated chains take turns, or they would all need their memory at once.
    } else {
      join(index, key);
    }
    return true;
  }

  /// Whether the input comes from an open group, and the step cannot take it a piece at a time.
  bool needs_whole(const Step& step, size_t input, int64_t key) const {
    const int place = place_of(step.inputs[input]);
    return place >= 0 && (open_.at(place).group.key != key ||
                          !rule_.streams(steps_[producers_[step.inputs[input].value]], step, input, key));
  }

  void join(int index, int64_t key) {
    const Step& step = steps_[index];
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

  void close_all() {
    if (rule_.joins_unrelated()) merge_unrelated();
    while (!open_.empty()) close(open_.begin()->first);
  }

  const std::vector<Step>& steps_;
  const GroupRule& rule_;
  std::vector<int> producers_, place_, waiting_;
  bool next_group_waits_ = false;  ///< Whether a waiting step will start a group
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
