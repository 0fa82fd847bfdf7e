// Nothing here may use a Tensor, or every program that runs a policy would carry the engine.
#include <algorithm>

#include <pullback/algos/policy.h>
#include <pullback/engine/backend/kernel_choice.h>
#include <pullback/kernels/cpu/dense.h>

namespace pullback {
namespace {

using Finish = kernels::Gemm::Finish;

constexpr size_t kStackFloats = 4096;

bool is_finite(float value) { return std::isfinite(value); }

std::vector<int64_t> checked_sizes(const Policy::Parts& parts) {
  if (parts.layers.empty() || parts.layers.size() > Mlp::kMaxHiddenLayers + 1) {
    fail<InputError>("a policy has from 1 to ", Mlp::kMaxHiddenLayers + 1, " layers, but this one has ",
                     parts.layers.size());
  }
  std::vector<int64_t> sizes;
  for (const auto& [weight, bias] : parts.layers) {
    if (sizes.empty()) sizes.push_back(bias.empty() ? 0 : std::ssize(weight) / std::ssize(bias));
    if (weight.empty() || std::ssize(weight) != sizes.back() * std::ssize(bias)) {
      fail<InputError>("layer ", sizes.size() - 1, " of the policy has ", sizes.back(), " inputs and ",
                       bias.size(), " outputs, but ", weight.size(), " weights");
    }
    sizes.push_back(std::ssize(bias));
  }
  const Space& action = parts.action;
  const int64_t wanted = action.is_discrete() ? action.choices : action.size();
  if (sizes.back() != wanted || action.low.size() != action.high.size() ||
      (action.is_discrete() && action.size() != 1))
    fail<InputError>("the policy has ", sizes.back(), " outputs, which do not fit its action space of ",
                     wanted);
  if (parts.shift.size() != parts.scale.size() ||
      (!parts.shift.empty() && std::ssize(parts.shift) != sizes[0])) {
    fail<InputError>("the policy has ", sizes[0], " inputs, but ", parts.shift.size(), " shifts and ",
                     parts.scale.size(), " scales");
  }
  return sizes;
}

}  // namespace

ActionScale::ActionScale(const Space& space) : low(space.low), high(space.high) {
  for (int64_t i = 0; i < space.size(); ++i) {
    const bool bounded = space.is_bounded(i);
    centre.push_back(bounded ? (low[i] + high[i]) / 2 : 0);
    radius.push_back(bounded ? (high[i] - low[i]) / 2 : 1);
  }
}

class Policy::Runner {
 public:
  explicit Runner(Parts given)
      : parts(std::move(given)),
        sizes(checked_sizes(parts)),
        row_floats(2 * *std::max_element(sizes.begin() + (parts.shift.empty() ? 1 : 0), sizes.end())),
        bounds_(parts.action),
        kernel_(chosen_kernels(kernels::cpu::supported_dense_kernels())) {}

  /// `scratch` holds `row_floats` for each row. Returns false if an action has no meaning.
  bool act(const float* in, float* actions, int64_t rows, float* scratch) const {
    float *out = scratch, *spare = scratch + rows * row_floats / 2;
    if (!parts.shift.empty()) {
      standardize(in, spare, rows);
      in = spare;
    }
    const Finish hidden = parts.activation == Activation::relu ? Finish::relu : Finish::tanh;
    const Finish last = parts.squashes && !parts.action.is_discrete() ? Finish::tanh : Finish::none;
    for (size_t i = 0; i < parts.layers.size(); ++i) {
      kernel_.run({.in = in,
                   .weight = parts.layers[i].weight.data(),
                   .bias = parts.layers[i].bias.data(),
                   .out = out,
                   .rows = rows,
                   .inputs = sizes[i],
                   .outputs = sizes[i + 1],
                   .finish = i + 1 < parts.layers.size() ? hidden : last});
      in = out;
      std::swap(out, spare);
    }
    return parts.action.is_discrete() ? choose(in, actions, rows) : bound(in, actions, rows);
  }

  const Parts parts;
  const std::vector<int64_t> sizes;
  const size_t row_floats;  ///< Room for the input and the output of any layer

 private:
  void standardize(const float* in, float* out, int64_t rows) const {
    constexpr float kLimit = Standardization::kLimit;
    for (int64_t row = 0; row < rows; ++row) {
      for (size_t i = 0; i < parts.shift.size(); ++i)
        *out++ = std::clamp((*in++ - parts.shift[i]) * parts.scale[i], -kLimit, kLimit);
    }
  }

  bool choose(const float* scores, float* actions, int64_t rows) const {
    const int64_t choices = sizes.back();
    for (int64_t row = 0; row < rows; ++row, scores += choices) {
      if (!std::all_of(scores, scores + choices, is_finite)) return false;
      actions[row] =
          parts.action.low[0] + static_cast<float>(std::max_element(scores, scores + choices) - scores);
    }
    return true;
  }

  bool bound(const float* units, float* actions, int64_t rows) const {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t i = 0; i < sizes.back(); ++i) {
        const float action =
            std::clamp(bounds_.centre[i] + bounds_.radius[i] * *units++, bounds_.low[i], bounds_.high[i]);
        if (!is_finite(action)) return false;
        *actions++ = parts.action.is_integer ? std::nearbyint(action) : action;
      }
    }
    return true;
  }

  ActionScale bounds_;
  const kernels::cpu::DenseKernel& kernel_;
};

Policy::Policy(Parts parts) : runner_(std::make_shared<Runner>(std::move(parts))) {}

const std::vector<int64_t>& Policy::sizes() const noexcept { return runner_->sizes; }

const Policy::Parts& Policy::parts() const noexcept { return runner_->parts; }

size_t Policy::scratch_size() const noexcept {
  return runner_->row_floats > kStackFloats ? runner_->row_floats : 0;
}

Policy::Status Policy::act(std::span<const float> observations, std::span<float> actions,
                           std::span<float> scratch) const noexcept {
  const int64_t inputs = observation_size(), outputs = action_size(), rows = std::ssize(actions) / outputs;
  if (std::ssize(actions) != rows * outputs || std::ssize(observations) != rows * inputs)
    return Status::wrong_size;
  if (scratch.size() < scratch_size()) return Status::needs_scratch;
  if (!std::ranges::all_of(observations, is_finite)) return Status::not_finite;

  alignas(64) float stack[kStackFloats];
  if (scratch_size() == 0) scratch = stack;
  const auto at_once = static_cast<int64_t>(scratch.size() / runner_->row_floats);
  for (int64_t row = 0; row < rows; row += at_once) {
    if (!runner_->act(&observations[row * inputs], &actions[row * outputs], std::min(at_once, rows - row),
                      scratch.data()))
      return Status::overflow;
  }
  return Status::ok;
}

}  // namespace pullback
