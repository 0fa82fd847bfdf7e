#include <cmath>

#include <pullback/algos/sac.h>

namespace pullback {
namespace {

constexpr const char* kLogTemperature = "log_temperature";

struct FirstHalf {
  static Tensors init(Generator&) { return {}; }
  Tensor operator()(const Tensors&, const Tensor& x) const { return slice(x, -1, 0, x.shape()[-1] / 2); }
};

}  // namespace

std::vector<Option> SacOptions::declare() {
  return with_off_policy_options(
      *this, {{"initial_temperature", &initial_temperature, "the first weight of the entropy", kPositive},
              {"target_entropy",
               &target_entropy,
               "what the temperature aims at, for each element of an action",
               {kAnyNumber.low, 0.69}}});  // A uniform distribution has log 2.
}

Sac::Sac(const BatchSpec& spec, const SacOptions& options)
    : OffPolicy([&] {
        Design design = design_of("sac", spec, options);
        design.outputs_per_element = 2;
        design.has_target_actor = false;
        design.more_weights = {{kLogTemperature, full({}, std::log(options.initial_temperature),
                                                      DType::float32, options.device)}};
        design.more_metrics = {"temperature_loss", "entropy", "temperature"};
        return design;
      }()),
      target_entropy_(options.target_entropy * static_cast<double>(spec.action.size())),
      exploration_(options.seed, "exploration", options.device) {}

Gaussian::Squashed Sac::choose(const Tensors& weights, const Tensor& features, const Tensor& noise) const {
  constexpr double kMinLogStd = -20, kMaxLogStd = 2;
  const int64_t size = design_.spec.action.size();
  const Tensor outputs = actor_(weights, features);
  return Gaussian(slice(outputs, -1, 0, size),
                  clip(slice(outputs, -1, size, 2 * size), kMinLogStd, kMaxLogStd))
      .squash_noise(noise);
}

Tensor Sac::explore(const Tensor& features, const Tensor& /*is_warm*/) {
  return choose(weights(), features, exploration_.normal(actions_for(features))).actions;
}

Tensor Sac::target_values(const Tensors& weights, const Tensors& targets, const Transitions& batch,
                          const Tensor& noise) const {
  const NoGrad constants;
  const auto [actions, log_probs] = choose(weights, vision_(weights, batch.next_observations), noise);
  return bootstrapped(batch, lowest_q_value(targets, vision_(targets, batch.next_observations), actions) -
                                 exp(weights[kLogTemperature]) * log_probs);
}

Tensor Sac::draw_target_values(const Transitions& batch) {
  return target_values(weights(), targets(), batch, smoothing_.normal(batch.actions.shape()));
}

Tensors Sac::draw_for_actor(int64_t rows) {
  return {{"noise", smoothing_.normal({rows, design_.spec.action.size()})}};
}

Tensors Sac::actor_terms(const Tensors& weights, const Tensor& features, const Tensors& drawn) const {
  const auto [actions, log_probs] = choose(weights, features, drawn["noise"]);
  const Tensor temperature = exp(stop_gradient(weights[kLogTemperature])), entropy = -mean(log_probs);
  return {{"actor_loss", -mean(lowest_q_value(weights, features, actions)) - temperature * entropy},
          {"temperature_loss", weights[kLogTemperature] * (stop_gradient(entropy) - target_entropy_)},
          {"entropy", entropy},
          {"temperature", temperature}};
}

Tensor Sac::values(const Tensor& observations) const {
  const NoGrad no_grad;
  const Tensor features = features_of(observations);
  return lowest_q_value(weights(), features, tanh(FirstHalf()({}, actor_(weights(), features))));
}

Tensor Sac::sample_step(const Tensor& observations, std::span<float>, Generator& generator) const {
  const NoGrad no_grad;
  const Tensor features = features_of(observations);
  return ActionScale(design_.spec.action)(
      choose(weights(), features, generator.normal(actions_for(features))).actions);
}

Variables Sac::state() const {
  Variables all = OffPolicy::state();
  all.add("exploration", exploration_.state());
  return all;
}

Policy Sac::policy() const {
  Network means = vision_.then(actor_).then({"actor", actor_.outputs(), actor_.outputs() / 2, FirstHalf()});
  means.description = actor_.description;
  means.description["outputs"] = "means, and then log deviations";  // So it is no plain MLP.
  return Policy::snapshot(means, weights(), encoder_, design_.spec, /*squashes=*/true);
}

}  // namespace pullback
