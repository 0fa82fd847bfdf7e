#include <algorithm>
#include <set>

#include <pullback/algos/action_head.h>
#include <pullback/algos/encoder.h>
#include <pullback/algos/policy/import.h>
#include <pullback/engine/files/read_tensors.h>
#include <pullback/engine/support/names.h>

namespace pullback {
namespace {

using Names = std::vector<std::string>;
constexpr std::string_view kWeight = ".weight";

std::string without_digits(std::string name) {
  std::erase_if(name, [](char c) { return c >= '0' && c <= '9'; });
  return name;
}

/// The layers whose names begin so, with "10" after "8".
Names layers_under(const Tensors& file, const std::string& prefix) {
  Names layers;
  for (const auto& [name, value] : file.starting_with(prefix)) {
    if (name.ends_with(kWeight)) layers.push_back(name.substr(0, name.size() - kWeight.size()));
  }
  std::ranges::stable_sort(layers, {}, &std::string::size);
  return layers;
}

/// Returns the layers, and whether their outputs are squashed.
std::pair<Names, bool> find_layers(const Tensors& file) {
  struct Family {
    const char *hidden, *last;
    bool squashes;
  };
  // Stable-Baselines3's PPO and A2C, SAC, DDPG and TD3, and DQN
  constexpr Family kFamilies[] = {{"mlp_extractor.policy_net.", "action_net", false},
                                  {"actor.latent_pi.", "actor.mu", true},
                                  {"actor.mu.", nullptr, true},
                                  {"q_net.q_net.", nullptr, false}};
  for (const auto& [hidden, last, squashes] : kFamilies) {
    Names layers = layers_under(file, hidden);
    if (last == nullptr ? layers.empty() : !file.contains(text(last, kWeight))) continue;
    if (last != nullptr) layers.emplace_back(last);
    return {layers, squashes};
  }
  Names layers = layers_under(file, "");
  std::set<std::string> stems;
  for (const std::string& layer : layers) stems.insert(without_digits(layer));
  if (stems.size() != 1)
    fail("the names do not say which layers are the policy's, or in what order; list them as layers, from [",
         text(join(layers)).substr(0, 400), ']');
  return {layers, false};
}

/// A linear layer, with its weight as inputs by outputs.
struct Linear {
  Tensor weight, bias;
};

Linear read_layer(const Tensors& file, const std::string& name, int64_t inputs) {
  const Tensor weight = cast(file[text(name, kWeight)], DType::float32);
  if (weight.rank() != 2 || weight.shape()[1] != inputs)
    fail('\'', name, "' must be a linear layer of ", inputs, " inputs, but its weight is ", weight.shape());
  const Tensor bias =
      file.contains(name + ".bias") ? cast(file[name + ".bias"], DType::float32) : zeros({weight.shape()[0]});
  if (bias.shape() != Shape{weight.shape()[0]}) fail("the bias of '", name, "' does not fit its weight");
  for (const Tensor& values : {weight, bias}) check_finite(values, text('\'', name, '\''));
  return {transpose(weight), bias};
}

/// Makes the outputs mean what ours do.
void convert_last(Linear& last, const Space& action, bool squashes) {
  const int64_t given = last.bias.count(), wanted = ActionHead("", action).outputs();
  if (action.kind == Space::Kind::multi_binary && given == action.size()) {
    // One logit becomes a pair, of which the first is 0.
    for (Tensor* x : {&last.weight, &last.bias})
      *x = reshape(stack({zeros_like(*x), *x}, -1), x->shape().with(-1, wanted));
  } else if (given != wanted) {
    fail("its last layer has ", given, " outputs, but the action space needs ", wanted);
  } else if (!action.has_choices() && !squashes) {
    const ActionScale scale(action);
    const Tensor radius = where(tensor(scale.radius) > 0, tensor(scale.radius), 1);
    last = {last.weight / radius, (last.bias - tensor(scale.centre)) / radius};
  }
}

std::optional<Standardization> standardization_of(const ImportOptions& options, int64_t inputs) {
  constexpr double kEpsilon = 1e-8;  // VecNormalize's, whose default clip is ours too
  if (options.mean.empty() && options.variance.empty()) return std::nullopt;
  if (std::ssize(options.mean) != inputs || std::ssize(options.variance) != inputs)
    fail("mean and variance must each have ", inputs, " elements, but have ", options.mean.size(), " and ",
         options.variance.size());
  Standardization by{cast(tensor(options.mean), DType::float32),
                     cast(1 / sqrt(tensor(options.variance) + kEpsilon), DType::float32)};
  check_finite(by.shift * by.scale, "the mean or the variance");
  return by;
}

Policy convert(const Tensors& file, const Spec& spec, const ImportOptions& options) {
  for (const auto& [name, value] : file) {
    if (name.find("features_extractor.") != std::string::npos && options.layers.empty())
      fail("it has a features extractor with weights, such as '", name, "', and only an MLP can be imported");
  }
  if (file.contains("actor.log_std"))
    fail("it is SAC with state-dependent exploration, whose means pass through a layer that an MLP lacks");
  if (file.contains("log_std") && file["log_std"].rank() == 2 && !options.squashes)
    fail(
        "it has state-dependent exploration, and the file does not say whether squash_output was set; give "
        "that as squash");
  const auto [names, usually_squashes] =
      options.layers.empty() ? find_layers(file)
                             : std::pair(options.layers, options.layers.back().starts_with("actor.mu"));
  const bool squashes = options.squashes.value_or(usually_squashes);
  const Space observation = spec.observation.flattened();
  std::vector<int64_t> sizes{Encoder(observation, /*normalizes=*/false).size()};
  std::vector<Linear> layers;
  for (const std::string& name : names)
    sizes.push_back(layers.emplace_back(read_layer(file, name, sizes.back())).bias.count());
  convert_last(layers.back(), spec.action, squashes);

  const Mlp mlp("actor", sizes[0], {sizes.begin() + 1, sizes.end() - 1}, layers.back().bias.count(),
                options.activation);
  Tensors weights;
  for (size_t i = 0; i < layers.size(); ++i)
    weights.add_all({{mlp.weight_name(i), layers[i].weight}, {mlp.bias_name(i), layers[i].bias}});
  return Policy::snapshot(
      {mlp, weights, spec.action, squashes, standardization_of(options, sizes[0]), observation, spec.origin});
}

}  // namespace

Policy import_policy(const std::filesystem::path& file, const Spec& spec, const ImportOptions& options) {
  TensorReader reader(file);
  const Tensors tensors = read_tensors(reader, "");
  try {
    return convert(tensors, spec, options);
  } catch (const Error& error) {
    fail<InputError>("cannot import ", file.string(), ": ", error.what());
  }
}

}  // namespace pullback
