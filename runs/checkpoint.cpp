#include <pullback/engine/ops.h>
#include <pullback/engine/tensor_file.h>
#include <pullback/runs/checkpoint.h>

namespace pullback {
namespace {

constexpr const char* kFormatVersion = "1";

TensorFile policy_file(const Policy& policy, const char* format) {
  TensorFile file{
      .metadata = {{"format", format},
                   {"format_version", kFormatVersion},
                   {"policy.activation", kActivationNames[static_cast<int>(policy.network.activation())]},
                   {"policy.head", policy.action.is_discrete() ? "argmax"
                                   : policy.squashes           ? "tanh"
                                                               : "clip"}}};
  for (size_t layer = 0; layer < policy.network.layers(); ++layer) {
    file.tensors.add(text("policy.", layer, ".weight"), policy.weights[policy.network.weight_name(layer)]);
    file.tensors.add(text("policy.", layer, ".bias"), policy.weights[policy.network.bias_name(layer)]);
  }
  if (policy.standardization) {
    file.tensors.add("policy.observation_shift", policy.standardization->shift);
    file.tensors.add("policy.observation_scale", policy.standardization->scale);
  }
  if (!policy.action.is_discrete()) {
    file.tensors.add("policy.action_low", tensor(policy.action.low));
    file.tensors.add("policy.action_high", tensor(policy.action.high));
  }
  return file;
}

std::string sizes_text(const Policy& policy) {
  std::vector<std::string> sizes;
  for (const int64_t size : policy.network.sizes()) sizes.push_back(text(size));
  return join(sizes, "-");
}

std::string entry(const TensorFile& file, const std::string& key) {
  const auto found = file.metadata.find(key);
  if (found == file.metadata.end()) fail("its metadata has no '", key, "', so pullback did not write it");
  return found->second;
}

Policy read_policy(const TensorFile& file) {
  if (const std::string version = entry(file, "format_version"); version != kFormatVersion) {
    fail("it has format version ", version.substr(0, 20), ", and this pullback reads version ",
         kFormatVersion);
  }
  const auto stored = [&](const std::string& name, const Shape& shape) {
    const Tensor& value = file.tensors[name];
    if (value.shape() != shape || value.dtype() != DType::float32)
      fail("'", name, "' must be float32", shape, ", but is ", describe(value));
    return value;
  };
  const auto finite = [&](const std::string& name, const Shape& shape) {
    check_finite(stored(name, shape), '\'' + name + '\'');
    return stored(name, shape);
  };

  const int64_t inputs = file.tensors["policy.0.weight"].shape()[0];
  std::vector<int64_t> widths;
  Tensors weights;
  for (std::string layer = "policy.0"; file.tensors.contains(layer + ".weight");
       layer = text("policy.", widths.size())) {
    const int64_t from = widths.empty() ? inputs : widths.back(),
                  to = file.tensors[layer + ".weight"].shape()[1];
    weights.add(layer + ".weight", finite(layer + ".weight", {from, to}));
    weights.add(layer + ".bias", finite(layer + ".bias", {to}));
    widths.push_back(to);
  }
  const int64_t outputs = widths.back();
  widths.pop_back();

  const auto activation =
      static_cast<Activation>(find_name("activation", entry(file, "policy.activation"),
                                        {std::begin(kActivationNames), std::end(kActivationNames)}));
  Policy policy{{}, Mlp("policy", inputs, widths, outputs, activation), weights, {}};
  const size_t head = find_name("head", entry(file, "policy.head"), {"argmax", "clip", "tanh"});
  policy.squashes = head == 2;
  if (head == 0) {
    policy.action = Space(Discrete(outputs));
  } else {
    policy.action = Space(Box(stored("policy.action_low", {outputs}).to_vector<float>(),
                              stored("policy.action_high", {outputs}).to_vector<float>()));
  }
  if (file.tensors.contains("policy.observation_shift")) {
    policy.standardization = {finite("policy.observation_shift", {inputs}),
                              finite("policy.observation_scale", {inputs})};
  }
  return policy;
}

Policy read_policy(const TensorFile& file, const std::filesystem::path& path) {
  try {
    return read_policy(file);
  } catch (const Error& error) {
    fail<InputError>("cannot use ", path.string(), ": ", error.what());
  }
}

}  // namespace

std::filesystem::path checkpoint_path(const std::filesystem::path& folder) {
  return folder / "checkpoint.safetensors";
}

Checkpoint Checkpoint::load(const std::filesystem::path& folder, bool with_agent) {
  const auto is_wanted = [=](const std::string& name) { return with_agent || !name.starts_with("agent."); };
  const TensorFile file = TensorFile::load(checkpoint_path(folder), is_wanted);
  return {file.tensors.under("agent."), file.tensors.under("environments."), file.tensors.under("run."),
          read_policy(file, checkpoint_path(folder)), file.metadata};
}

void Checkpoint::load_agent(const std::filesystem::path& folder, const Variables& variables) {
  Variables stored;
  stored.add_all(variables, "agent.");
  TensorFile::load_into(checkpoint_path(folder), stored);
}

void Checkpoint::save(const std::filesystem::path& folder) const {
  TensorFile file = policy_file(policy, "pullback checkpoint");
  file.metadata.insert(metadata.begin(), metadata.end());
  file.tensors.add_all(agent, "agent.");
  file.tensors.add_all(environments, "environments.");
  file.tensors.add_all(run, "run.");
  file.save(checkpoint_path(folder));
}

void Checkpoint::require_fit(const Policy& other) const {
  if (other.network.activation() != policy.network.activation()) fail("the activations differ");
  if (other.network.sizes() != policy.network.sizes())
    fail("the layers differ: ", sizes_text(policy), " were stored, and ", sizes_text(other), " are wanted");
  if (other.standardization.has_value() != policy.standardization.has_value())
    fail("only one of them normalises its observations");
  if (other.action.low != policy.action.low || other.action.high != policy.action.high)
    fail("the action spaces differ");
}

void load_learned(const std::filesystem::path& folder, const Learner& learner) {
  const Checkpoint source = Checkpoint::load(folder, /*with_agent=*/false);
  try {
    source.require_fit(learner.policy());
    Checkpoint::load_agent(folder, learner.learned());
  } catch (const Error& error) {
    fail<InputError>("cannot start from ", folder.string(),
                     ", whose agent is built differently: ", error.what());
  }
}

void save_policy(const Policy& policy, const std::filesystem::path& file) {
  policy_file(policy, "pullback policy").save(file);
}

Policy load_policy(const std::filesystem::path& path) {
  const std::filesystem::path file = is_directory(path) ? checkpoint_path(path) : path;
  return read_policy(
      TensorFile::load(file, [](const std::string& name) { return name.starts_with("policy."); }), file);
}

}  // namespace pullback
