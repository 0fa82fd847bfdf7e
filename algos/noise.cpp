#include <cmath>

#include <pullback/algos/noise.h>
#include <pullback/algos/options.h>
#include <pullback/engine/ops.h>

namespace pullback {

std::vector<Option> NoiseOptions::declare() {
  constexpr const char* kNoiseNames[] = {"gaussian", "ou"};
  return {
      {"noise", Choice(&kind, kNoiseNames),
       "independent draws, or an Ornstein-Uhlenbeck process that restarts with each episode"},
      {"noise_mean",
       &mean,
       "centre of the noise, on a scale where the action's bounds are -1 and 1",
       {-1, 1}},
      {"noise_std", &std, "first deviation of each draw, on that scale"},
      {"noise_decay", &decay,
       "what the deviation is multiplied by after each step of the environments that uses it", kFraction},
      {"noise_floor", &floor, "the deviation decays no further than this"},
      {"noise_attraction", &attraction, "for ou: the pull towards the mean, for each unit of time"},
      {"noise_time_step", &time_step, "for ou: the time that one step takes", kPositive},
  };
}

ExplorationNoise::ExplorationNoise(const Shape& shape, const NoiseOptions& options, uint64_t seed,
                                   Device device)
    : options_(validated(options)),
      generator_(seed, "noise", device),
      deviation_(tensor(options.std, device), "noise deviation"),
      value_(zeros(shape, DType::float32, device), "noise") {
  if (options.floor > options.std) {
    fail<InputError>("noise_floor (", options.floor, ") is above noise_std (", options.std, ')');
  }
  if (options.kind == NoiseKind::ornstein_uhlenbeck && options.attraction * options.time_step > 1) {
    fail<InputError>(
        "noise_attraction times noise_time_step must be at most 1, or each step overshoots the mean");
  }
}

Tensor ExplorationNoise::next() {
  const Tensor draw = cast(deviation_, DType::float32) * generator_.normal(value_.shape());
  if (options_.kind == NoiseKind::gaussian) return options_.mean + draw;
  const double step = options_.time_step;
  value_.assign(value_ + options_.attraction * step * (options_.mean - value_) + std::sqrt(step) * draw);
  return value_;
}

void ExplorationNoise::decay(const Tensor& was_used) {
  if (options_.decay == 1) return;
  deviation_.assign(
      where(was_used, maximum(flush_tiny(options_.decay * deviation_), options_.floor), deviation_));
}

void ExplorationNoise::reset(const Tensor& ended) {
  if (options_.kind == NoiseKind::ornstein_uhlenbeck) value_.assign(where(expand_dims(ended, 1), 0, value_));
}

Variables ExplorationNoise::state() const {
  return {{"generator", generator_.state()}, {"deviation", deviation_}, {"value", value_}};
}

}  // namespace pullback
