#include <algorithm>
#include <cstring>

#include <pullback/engine/graph/node.h>
#include <pullback/engine/ops.h>
#include <pullback/envs/batch/batch.h>
#include <pullback/envs/batch/packed_row.h>

namespace pullback {
namespace {

class ResidentBatch final : public Batch {
 public:
  ResidentBatch(std::shared_ptr<Batch> host, const BatchSpec& spec, Device device,
                std::shared_ptr<kernels::External> kernel)
      : host_(std::move(host)),
        count_(spec.count),
        row_{std::ssize(host_->save().states.at(0)), spec.observation.size()},
        kernel_(std::move(kernel)),
        rows_(zeros({count_, row_.width()}, DType::float32, device), "environments"),
        finished_(zeros({count_, 3}, DType::float64, device), "finished episodes") {
    const Space& action = spec.action;
    const auto choice = [&](double bound, int64_t otherwise) {
      return action.has_choices() ? static_cast<int64_t>(bound) : otherwise;
    };
    const std::vector<int64_t> own = PackedStep{row_,
                                                count_,
                                                action.size(),
                                                spec.max_steps,
                                                choice(std::ranges::min(action.low), 1),
                                                choice(std::ranges::max(action.high), 0),
                                                spec.observation.mask_size()}
                                         .to_parameters();
    kernel_->parameters.insert(kernel_->parameters.begin(), own.begin(), own.end());
    kernel_->rows = count_;
    upload();
  }

  const Tensor& observations() override {
    return observations_ = slice(rows_, 1, row_.observation(), row_.next_observation());
  }

  const Outcome& step(const Tensor& actions) override {
    Node stepping;
    stepping.op = Op::external;
    stepping.shape = rows_.shape();
    stepping.inputs = {rows_, stop_gradient(actions)};
    stepping.attributes.external = kernel_;
    const Tensor rows = apply(std::move(stepping));
    const auto columns = [&](int64_t first, int64_t count) { return slice(rows, 1, first, first + count); };
    const auto column = [&](int64_t at) { return squeeze(columns(at, 1), 1); };
    check_finite(columns(row_.observation(), row_.terminated() - row_.observation()),
                 "an environment was given an invalid action, or its observation or reward");
    rows_.assign(rows);
    finished_.assign(finished_ + cast(columns(row_.finished(), 3), DType::float64));
    return outcome_ = {column(row_.reward()), column(row_.terminated()) > 0, column(row_.truncated()) > 0,
                       columns(row_.next_observation(), row_.observation_size)};
  }

  void start_tasks(std::span<const TaskAssignment> assignments, std::optional<uint64_t> seed) override {
    host_->restore(save());
    host_->start_tasks(assignments, seed);
    upload();
  }

  bool is_fresh() const override {
    return std::ranges::all_of(save().episodes, [](const Episode& episode) { return episode.length == 0; });
  }

  Episodes take_episodes() override {
    const Episodes taken = totals();
    finished_.assign(zeros_like(finished_));
    return taken;
  }

  BatchState save() const override {
    BatchState state{std::vector<float>(count_ * row_.observation_size),
                     std::vector(count_, std::string(row_.state_bytes, '\0')), std::vector<Episode>(count_),
                     totals()};
    std::vector<float> rows = rows_.read().to_vector<float>();
    for_each_part(rows, state,
                  [](const void* packed, void* part, size_t bytes) { std::memcpy(part, packed, bytes); });
    return state;
  }

  bool restore(const BatchState& state) override {
    // The host's environments judge whether the state is theirs.
    const bool continues = host_->restore(state);
    upload();
    return continues;
  }

  std::shared_ptr<AnyEnvironment> lend_one_to_draw() override { return host_->lend_one_to_draw(); }
  std::shared_ptr<std::vector<AnyEnvironment*>> lend(int64_t most) override { return host_->lend(most); }

 private:
  void upload() {
    const BatchState state = host_->save();
    std::vector<float> rows(rows_.shape().count());
    for_each_part(rows, state,
                  [](void* packed, const void* part, size_t bytes) { std::memcpy(packed, part, bytes); });
    rows_.assign(tensor(rows, rows_.shape(), rows_.device()));
    std::vector<double> totals{static_cast<double>(state.finished.count), state.finished.total_return,
                               state.finished.total_length};
    totals.resize(finished_.shape().count());
    finished_.assign(tensor(totals, finished_.shape(), finished_.device()));
  }

  Episodes totals() const {
    const std::vector<double> sums = sum(finished_, 0).to_vector<double>();
    return {static_cast<int64_t>(sums[0]), sums[1], sums[2]};
  }

  /// Pairs each part of the state with its place in the rows.
  template <class State, class F>
  void for_each_part(std::vector<float>& rows, State& state, F f) const {
    for (int64_t index = 0; index < count_; ++index) {
      float* row = &rows[index * row_.width()];
      f(row, &state.episodes[index], sizeof(Episode));
      f(row + PackedRow::kState, state.states[index].data(), row_.state_bytes);
      f(row + row_.observation(), &state.observations[index * row_.observation_size],
        row_.observation_size * sizeof(float));
    }
  }

  std::shared_ptr<Batch> host_;  ///< Sets tasks, for which a device has no kernel
  int64_t count_;
  PackedRow row_;
  std::shared_ptr<kernels::External> kernel_;
  Variable rows_;
  Variable finished_;  ///< Each environment's totals, as in `Episodes`
  Tensor observations_;
  Outcome outcome_;
};

}  // namespace

std::unique_ptr<Batch> resident_batch(std::shared_ptr<Batch> host, const BatchSpec& spec, Device device,
                                      std::shared_ptr<kernels::External> kernel) {
  return std::make_unique<ResidentBatch>(std::move(host), spec, device, std::move(kernel));
}

}  // namespace pullback
