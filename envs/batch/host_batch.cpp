#include <algorithm>
#include <atomic>
#include <utility>

#include <pullback/engine/graph/node.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/ranks/cooperation.h>
#include <pullback/engine/ranks/message.h>
#include <pullback/engine/support/interrupt.h>
#include <pullback/engine/support/stopwatch.h>
#include <pullback/engine/support/stream_key.h>
#include <pullback/engine/thread_pool.h>
#include <pullback/envs/batch/batch.h>

namespace pullback {
namespace {

/// A row for an environment to fill. Whatever it leaves unwritten is NaN, and so is caught.
Out blank_row(float* rows, int64_t index, int64_t size) {
  std::fill_n(rows + index * size, size, std::numeric_limits<float>::quiet_NaN());
  return {rows + index * size, size};
}

Rng stream(uint64_t seed, int64_t index) { return Rng(stream_key(seed, "environment", index)); }

class HostBatch final : public Batch {
 public:
  HostBatch(std::vector<std::unique_ptr<AnyEnvironment>> environments, const BatchSpec& spec, uint64_t seed,
            Device device)
      : environments_(std::move(environments)),
        spec_(spec),
        own_(own_share(spec.ranks, spec.count)),
        device_(device),
        is_elsewhere_(!device.is_host()),
        observations_(zeros({spec.count, spec.observation.size()})) {
    ended_.resize(spec.count);
    const Tensor flags = zeros({spec.count}, DType::boolean);
    outcome_ = {zeros({spec.count}), flags, flags, observations_};
    auto* observations = static_cast<float*>(recycle(observations_));
    for (int64_t index = 0; index < spec.count; ++index) episodes_.push_back({stream(seed, index)});
    const auto begin_own = [&] {
      expect_resets(own_);
      for (int64_t index = own_.first; index < own_.end; ++index) begin_episode(index, observations);
    };
    share(begin_own, [&](int64_t index, auto& carry) { carry(row(observations, index)); });
  }

  const Tensor& observations() override {
    return is_elsewhere_ ? sent_observations_ = observations_.to(device_) : observations_;
  }

  const Outcome& step(const Tensor& actions) override {
    // A handle of our own, because the actions may be one of the tensors that are about to be recycled.
    const Tensor held = is_elsewhere_ ? actions.to(Device::cpu()) : actions;
    advance(held.data<float>().data());
    if (!is_elsewhere_) return outcome_;
    sent_outcome_ = outcome_;
    std::apply([&](auto&... fields) { ((fields = fields.to(device_)), ...); }, sent_outcome_.members());
    return sent_outcome_;
  }

  void start_tasks(std::span<const TaskAssignment> assignments, std::optional<uint64_t> seed) override {
    float* const observations = writable_observations();
    const auto start_own = [&] {
      for (const auto& [index, task] : assignments) {
        if (!own_.contains(index)) continue;
        if (seed) episodes_[index].rng = stream(*seed, index);
        task.empty() ? environments_[index]->begin_scoring()
                     : environments_[index]->set_task({task.data(), std::ssize(task)});
        environments_[index]->expect_reset(episodes_[index].rng);
      }
      for (const TaskAssignment& assignment : assignments) {
        if (own_.contains(assignment.environment)) begin_episode(assignment.environment, observations);
      }
    };
    share(start_own, [&](int64_t index, auto& carry) {
      bool is_new = episodes_[index].length == 0;
      carry(is_new);
      if (is_new) carry(row(observations, index));
    });
  }

  void use_threads(ThreadPool* pool) override { pool_ = spec_.thread_safe ? pool : nullptr; }

  bool is_fresh() const override {
    const auto own = std::span(episodes_).subspan(own_.first, own_.size());
    return !spec_.ranks.any(
        std::ranges::any_of(own, [](const Episode& episode) { return episode.length > 0; }));
  }

  Episodes take_episodes() override { return std::exchange(finished_, {}); }

  BatchState save() const override {
    BatchState state{observations_.to_vector<float>(), std::vector<std::string>(spec_.count), episodes_,
                     finished_};
    bool is_partial = false;
    const auto save_own = [&] {
      for (int64_t index = own_.first; index < own_.end; ++index) {
        std::optional<std::string> saved = keeps_states() ? environments_[index]->save() : std::nullopt;
        is_partial = is_partial || !saved;
        state.states[index] = std::move(saved).value_or("");
      }
    };
    share(save_own, [&](int64_t index, auto& carry) {
      carry(state.episodes[index]);
      carry(state.states[index]);
    });
    if (spec_.ranks.any(is_partial || is_mid_step_)) state.states.clear();
    if (is_mid_step_) std::ranges::fill(state.observations, 0);
    return state;
  }

  bool restore(const BatchState& state) override {
    is_mid_step_ = false;
    episodes_ = state.episodes;
    finished_ = state.finished;
    auto* observations = static_cast<float*>(recycle(observations_));
    std::ranges::copy(state.observations, observations);
    std::atomic<bool> continues = true;
    const bool has_states = keeps_states() && !state.states.empty();
    const auto load = [&](int64_t index) {
      if (has_states && environments_[index]->load(state.states[index])) return;
      continues = false;
      begin_episode(index, observations);
    };
    const auto load_own = [&] {
      if (!has_states) expect_resets(own_);
      ThreadPool alone(1);
      (pool_ != nullptr && spec_.resume == Resume::replay ? *pool_ : alone)
          .for_each(own_.size(), [&](int64_t i) { load(own_.first + i); });
    };
    share(load_own, [&](int64_t index, auto& carry) { carry(row(observations, index)); });
    return !spec_.ranks.any(!continues);
  }

  bool has_lost_state() const override {
    return std::ranges::any_of(environments_, [](const auto& one) { return one && one->has_lost_state(); });
  }

  std::shared_ptr<AnyEnvironment> lend_one_to_draw() override {
    if (own_.size() == 0 || !environments_[own_.first]->can_draw()) return nullptr;
    AnyEnvironment& lent = *environments_[own_.first];
    const auto put_back = [this, saved = keeps_states() ? lent.save() : std::nullopt](AnyEnvironment* one) {
      const Interrupter::Scope uninterrupted(nullptr);
      try {
        if (!saved || !one->load(*saved)) begin_episode(own_.first, writable_observations());
      } catch (...) {  // NOLINT(bugprone-empty-catch): a deleter cannot throw, and its next step will.
      }
    };
    return {&lent, put_back};
  }

  std::shared_ptr<std::vector<AnyEnvironment*>> lend(int64_t most) override {
    const Share lent{own_.first, own_.first + std::min(most, own_.size())};
    const auto take_back = [this, lent](std::vector<AnyEnvironment*>* all) {
      delete all;
      const Interrupter::Scope uninterrupted(nullptr);
      try {
        expect_resets(lent);
        for (int64_t index = lent.first; index < lent.end; ++index)
          begin_episode(index, writable_observations());
      } catch (...) {  // NOLINT(bugprone-empty-catch): as above
      }
    };
    std::shared_ptr<std::vector<AnyEnvironment*>> all(new std::vector<AnyEnvironment*>, take_back);
    for (int64_t index = lent.first; index < lent.end; ++index) all->push_back(environments_[index].get());
    return all;
  }

 private:
  float* writable_observations() {
    const Tensor before = observations_;
    auto* observations = static_cast<float*>(recycle(observations_));
    std::ranges::copy(before.data<float>(), observations);
    return observations;
  }

  void expect_resets(Share some) {
    for (int64_t index = some.first; index < some.end; ++index)
      environments_[index]->expect_reset(episodes_[index].rng);
  }

  bool keeps_states() const { return spec_.resume != Resume::restart; }

  /// Has each rank `work` on its own environments, and then tells the others what came of it. For that,
  /// `describe(index, carry)` calls `carry` on all that one environment has to tell.
  template <class Work, class Describe>
  void share(const Work& work, const Describe& describe) const {
    const Ranks& ranks = spec_.ranks;
    if (ranks.size() == 1) return work();
    const std::vector<std::string> messages = ranks.gather([&] {
      work();
      MessageWriter write;
      for (int64_t index = own_.first; index < own_.end; ++index) describe(index, write);
      return write.take();
    });
    for (int rank = 0; rank < ranks.size(); ++rank) {
      if (rank == ranks.rank()) continue;
      MessageReader read(messages[rank]);
      const Share theirs = Share::of(spec_.count, rank, ranks.size());
      for (int64_t index = theirs.first; index < theirs.end; ++index) describe(index, read);
    }
  }

  std::span<float> row(float* observations, int64_t index) const {
    const int64_t width = spec_.observation.size();
    return {observations + index * width, static_cast<size_t>(width)};
  }

  void advance(const float* actions) {
    const int64_t width = spec_.observation.size(), action_width = spec_.action.size();
    const Tensor acted_on = spec_.observation.mask_size() > 0 ? observations_ : Tensor();
    auto* rewards = static_cast<float*>(recycle(outcome_.rewards));
    auto* terminated = static_cast<bool*>(recycle(outcome_.terminated));
    auto* truncated = static_cast<bool*>(recycle(outcome_.truncated));
    auto* next = static_cast<float*>(recycle(outcome_.next_observations));
    auto* observations = static_cast<float*>(recycle(observations_));
    const auto action_of = [&](int64_t index) { return In(actions + index * action_width, action_width); };
    const auto step_one = [&](int64_t index) {
      const Out led_to = blank_row(next, index, width), observation(observations + index * width, width);
      const bool is_idle = spec_.has_idle_steps && environments_[index]->is_idle();
      episodes_[index].advance(*environments_[index], action_of(index), spec_.max_steps, led_to, observation,
                               [&](const Step& step) {
                                 rewards[index] = static_cast<float>(step.reward);
                                 terminated[index] = step.terminated;
                                 truncated[index] = step.truncated || is_idle;
                                 require_member("observation", spec_.observation, led_to.begin(), index);
                                 require_finite("reward", rewards + index, 1, index);
                                 if (!step.terminated && !step.truncated) return;
                                 ended_[index] = episodes_[index];
                                 blank_row(observations, index, width);
                               });
      if (episodes_[index].length == 0)
        require_member("first observation", spec_.observation, observation.begin(), index);
      if (acted_on.defined()) require_some_action(observation, index);
    };
    const auto step_own = [&] {
      for (int64_t index = own_.first; index < own_.end; ++index) {
        require_member("action", spec_.action, action_of(index).begin(), index);
        if (acted_on.defined() &&
            !spec_.observation.allows(&acted_on.data<float>()[index * width], action_of(index).begin()))
          fail("environment ", index, " was given an action that its mask forbids");
      }
      for (int64_t index = own_.first; index < own_.end; ++index)
        environments_[index]->expect_step(action_of(index));
      is_mid_step_ = true;
      for_each_environment(step_one);
      is_mid_step_ = false;
    };
    share(step_own, [&](int64_t index, auto& carry) {
      carry(rewards[index]);
      carry(terminated[index]);
      carry(truncated[index]);
      carry(row(next, index));
      if (terminated[index] || truncated[index]) {
        carry(ended_[index]);
        carry(row(observations, index));
      } else {
        std::ranges::copy(row(next, index), observations + index * width);
      }
    });
    // In a fixed order, so that the totals do not depend on the threads or the ranks.
    for (int64_t index = 0; index < spec_.count; ++index) {
      if (terminated[index] == truncated[index]) continue;
      ++finished_.count;
      finished_.total_return += ended_[index].episode_return;
      finished_.total_length += static_cast<double>(ended_[index].length);
    }
  }

  /// Now and then it runs them in turn and times that, to see whether threads would pay.
  template <class F>
  void for_each_environment(const F& f) {
    constexpr int kStepsPerTiming = 256, kTasksPerThread = 16;
    constexpr double kSecondsWorthSharing = 40e-6;
    const auto in_turn = [&](int64_t part, int64_t parts) {
      const auto [first, end] = Share::of(own_.size(), part, parts);
      Interrupter* const interrupter = Interrupter::current();
      for (int64_t index = first; index < end; ++index) {
        if (interrupter != nullptr) interrupter->poll();
        f(own_.first + index);
      }
    };
    if (pool_ != nullptr && pool_->size() > 1 && steps_++ % kStepsPerTiming == 0) {
      const Stopwatch stepping;
      in_turn(0, 1);
      is_slow_ = stepping.seconds() > kSecondsWorthSharing;
    } else if (pool_ != nullptr && is_slow_) {
      const int64_t tasks = std::min<int64_t>(own_.size(), kTasksPerThread * pool_->size());
      const auto part = [&](int64_t task) { in_turn(task, tasks); };
      pool_->for_each(tasks, std::ref(part));
    } else {
      in_turn(0, 1);
    }
  }

  void begin_episode(int64_t index, float* observations) {
    poll_interrupter();
    const Out observation = blank_row(observations, index, spec_.observation.size());
    episodes_[index].begin(*environments_[index], observation);
    require_member("first observation", spec_.observation, observation.begin(), index);
    require_some_action(observation, index);
  }

  void require_some_action(Out observation, int64_t index) const {
    if (spec_.observation.allows(observation.begin())) return;
    fail<InputError>("the action mask of environment ", index, " allows nothing at step ",
                     episodes_[index].length,
                     " of its episode; end the episode there, or allow one alternative of each choice");
  }

  void require_member(const char* what, const Space& space, const float* row, int64_t index) const {
    require_finite(what, row, space.size(), index);
    if (space.kind == Space::Kind::box) return;
    try {
      space.require_choices(row, what);
    } catch (const InputError& error) {
      fail("in environment ", index, ", the ", error.what());
    }
  }

  void require_finite(const char* what, const float* values, int64_t size, int64_t index) const {
    for (int64_t i = 0; i < size; ++i) {
      if (!std::isfinite(values[i])) refuse(what, values[i], size > 1 ? i : -1, index);
    }
  }

  [[noreturn, gnu::noinline]] void refuse(const char* what, float value, int64_t element,
                                          int64_t index) const {
    fail<NonFiniteError>("the ", what, " of environment ", index, " at step ", episodes_[index].length,
                         " of its episode is ", value, element >= 0 ? text(" in element ", element) : "");
  }

  std::vector<std::unique_ptr<AnyEnvironment>> environments_;
  std::vector<Episode> episodes_, ended_;  ///< Now, and as each one's latest episode ended
  ThreadPool* pool_ = nullptr;
  uint64_t steps_ = 0;
  bool is_slow_ = false;
  bool is_mid_step_ = false;  ///< A step that threw leaves some environments ahead of the others.
  BatchSpec spec_;
  Share own_;  ///< Only these environments are here, and only their episodes are current
  Device device_;
  bool is_elsewhere_;
  Episodes finished_;
  Tensor observations_, sent_observations_;
  Outcome outcome_, sent_outcome_;
};

}  // namespace

std::unique_ptr<Batch> host_batch(std::vector<std::unique_ptr<AnyEnvironment>> environments,
                                  const BatchSpec& spec, uint64_t seed, Device device) {
  return std::make_unique<HostBatch>(std::move(environments), spec, seed, device);
}

}  // namespace pullback
