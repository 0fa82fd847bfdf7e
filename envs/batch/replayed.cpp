#include <algorithm>

#include <pullback/engine/files/checksum.h>
#include <pullback/engine/support/interrupt.h>
#include <pullback/envs/batch/batch.h>
#include <pullback/envs/support/addresses.h>
#include <pullback/envs/support/tasks.h>

namespace pullback {
namespace {

template <class T>
std::string_view bytes_of(const T* items, size_t count) {
  return {reinterpret_cast<const char*>(items), count * sizeof(T)};
}

template <class T>
std::vector<T> take(std::string_view& bytes, int64_t count) {
  if (static_cast<uint64_t>(count) > bytes.size() / sizeof(T)) fail("a saved episode ends early");
  std::vector<T> items(count);
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(items.data()), count * sizeof(T)));
  return items;
}

uint32_t digest_of(Out observation, float reward = 0) {
  return checksum(bytes_of(observation.begin(), observation.size()), checksum(bytes_of(&reward, 1)));
}

/// What an episode depends on, and enough of what came of it to tell when a replay goes elsewhere.
struct Record {
  static constexpr std::string_view kMark = "episode2";

  Rng rng{};  ///< As the episode began
  Task task{};
  std::vector<float> actions{};
  std::vector<uint32_t> digests{};  ///< Of the first observation, and of what followed each action

  std::string write(uint32_t members_digest) const {
    const int64_t counts[] = {std::ssize(task), std::ssize(actions), std::ssize(digests), members_digest};
    return std::string(kMark)
        .append(bytes_of(&rng, 1))
        .append(bytes_of(counts, std::size(counts)))
        .append(bytes_of(task.data(), task.size()))
        .append(bytes_of(actions.data(), actions.size()))
        .append(bytes_of(digests.data(), digests.size()));
  }

  static std::pair<Record, uint32_t> read(std::string_view saved) {
    saved.remove_prefix(kMark.size());
    const Rng rng = take<Rng>(saved, 1)[0];
    const std::vector<int64_t> counts = take<int64_t>(saved, 4);
    return {
        {rng, take<float>(saved, counts[0]), take<float>(saved, counts[1]), take<uint32_t>(saved, counts[2])},
        static_cast<uint32_t>(counts[3])};
  }
};
static_assert(sizeof(Rng) == 16, "Checkpoints hold these bytes");

class Replayed final : public AnyEnvironment {
 public:
  explicit Replayed(std::unique_ptr<AnyEnvironment> environment)
      : environment_(std::move(environment)), spec_(environment_->spec()), seen_(spec_.observation.size()) {
    spec_.observation = {};  // These may be long, and are not needed here.
    spec_.origin = {};
  }

  Spec spec() const override { return environment_->spec(); }
  bool can_draw() const override { return environment_->can_draw(); }
  void draw(Frame& frame) override { environment_->draw(frame); }
  void begin_scoring() override { environment_->begin_scoring(); }
  void expect_step(In action) override { environment_->expect_step(action); }
  void expect_reset(Rng rng) override { environment_->expect_reset(rng); }
  bool has_lost_state() const override { return has_lost_state_; }

  void set_task(In task) override {
    record_.task.assign(task.begin(), task.end());
    environment_->set_task(task);
  }

  void reset(Rng& rng, Out observation) override {
    record_.rng = rng;
    record_.actions.clear();
    environment_->reset(rng, observation);
    record_.digests.assign(1, digest_of(observation));
  }

  Step step(In action, Rng& rng, Out observation) override {
    const Step result = environment_->step(action, rng, observation);
    if (std::ssize(record_.digests) > longest_replay(spec_)) record_.digests.clear();
    if (!is_recording()) return result;
    record_.actions.insert(record_.actions.end(), action.begin(), action.end());
    record_.digests.push_back(digest_of(observation, static_cast<float>(result.reward)));
    return result;
  }

  std::optional<std::string> save() const override {
    if (!is_recording()) return Record{.task = record_.task}.write(0);
    return record_.write(checksum(environment_->members()));
  }

  bool load(std::string_view saved) override {
    if (!saved.starts_with(Record::kMark)) return load_first_version(saved);
    const auto [record, members_digest] = Record::read(saved);
    if (record.digests.empty() || !may_play_again()) return begin(record, /*resets=*/false);
    if (std::ssize(record.actions) != (std::ssize(record.digests) - 1) * spec_.action.size())
      fail("a saved episode's counts are damaged");
    const auto is_on_course = [&, &recorded = record.digests] {
      return record_.digests.back() == recorded[record_.digests.size() - 1];
    };
    if (!play(record, is_on_course)) return false;
    const std::string members = environment_->members();
    has_lost_state_ = checksum(members) != members_digest && !holds_address(members);
    return true;
  }

 private:
  bool is_recording() const { return !record_.digests.empty(); }
  Out seen() { return {seen_.data(), std::ssize(seen_)}; }

  /// Unasked, nothing is sent again to a simulator or a machine that lives outside the object.
  bool may_play_again() const {
    return spec_.resume == Resume::replay || !holds_address(environment_->members());
  }

  bool begin(const Record& record, bool resets) {
    if (!record.task.empty()) {
      require_task(spec_.task, record.task);
      set_task({record.task.data(), std::ssize(record.task)});
    }
    rng_ = record.rng;
    if (resets) reset(rng_, seen());
    return resets;
  }

  /// Stops as soon as it is off course, as a machine or another version of a simulator will be.
  bool play(const Record& record, const std::function<bool()>& is_on_course) {
    const int64_t size = spec_.action.size();
    if (!std::ranges::all_of(record.actions, [](float element) { return std::isfinite(element); }))
      fail("a saved episode holds an invalid action");
    for (size_t at = 0; at < record.actions.size(); at += size)
      spec_.action.require_choices(&record.actions[at], "a saved episode's action");
    const bool is_short_enough = std::ssize(record.actions) / size <= longest_replay(spec_);
    if (!begin(record, is_short_enough) || !is_on_course()) return false;
    for (auto action = record.actions.begin(); action != record.actions.end(); action += size) {
      poll_interrupter();
      const Step result = step({&*action, size}, rng_, seen());
      if (result.terminated || result.truncated || !is_on_course()) return false;
    }
    return true;
  }

  /// State version 1 had a plain type's bytes, or else only an episode's last observation to go by.
  bool load_first_version(std::string_view saved) {
    if (spec_.resume != Resume::replay) {
      record_ = {};
      return may_play_again() && environment_->load(saved);
    }
    Record record{.rng = take<Rng>(saved, 1)[0]};
    const std::vector<int64_t> counts = take<int64_t>(saved, 2);
    record.task = take<float>(saved, counts[0]);
    const std::vector<float> last = take<float>(saved, std::ssize(seen_));
    record.actions = take<float>(saved, std::clamp<int64_t>(counts[1], 0, INT32_MAX) * spec_.action.size());
    for (float& index : record.actions)
      index += spec_.action.is_discrete() ? static_cast<float>(spec_.action.low[0]) : 0;
    // One that does not even begin alike twice is sent no action.
    begin(record, /*resets=*/true);
    return play(record, [&, first = record_.digests[0]] { return record_.digests[0] == first; }) &&
           seen_ == last;
  }

  std::unique_ptr<AnyEnvironment> environment_;
  Spec spec_;
  Record record_;  ///< Without digests once the episode is too long
  Rng rng_;        ///< These two serve a replay.
  std::vector<float> seen_;
  bool has_lost_state_ = false;
};

}  // namespace

int64_t longest_replay(const Spec& spec) {
  constexpr int64_t kWithoutLimit = 30'000, kMost = 1'000'000;
  return spec.max_steps > 0 ? std::min(spec.max_steps - 1, kMost) : kWithoutLimit;
}

std::unique_ptr<AnyEnvironment> replayed(std::unique_ptr<AnyEnvironment> environment) {
  return std::make_unique<Replayed>(std::move(environment));
}

}  // namespace pullback
