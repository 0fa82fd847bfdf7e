#include <pullback/runs/files/policy_file.h>
#include <pullback/version.h>

namespace pullback {

TensorFile policy_file(const Policy& policy, FileKind kind) {
  const auto& [layers, activation, action, squashes, shift, scale, spaces] = policy.parts();
  TensorFile file{
      .metadata = {{"format", format_of(kind)},
                   {"format_version", text(kFormatVersion)},
                   {"pullback_version", PULLBACK_VERSION},
                   {"policy.activation", name_of(activation)},
                   {"policy.action_type", action.is_discrete() || action.is_integer ? "integer" : "float"},
                   {"policy.head", action.is_discrete() ? "argmax"
                                   : squashes           ? "tanh"
                                                        : "clip"}}};
  if (!spaces.empty()) file.metadata["policy.spaces"] = spaces;
  const std::vector<int64_t>& sizes = policy.sizes();
  for (size_t i = 0; i < layers.size(); ++i) {
    file.tensors.add(text("policy.", i, ".weight"), tensor(layers[i].weight, {sizes[i], sizes[i + 1]}));
    file.tensors.add(text("policy.", i, ".bias"), tensor(layers[i].bias));
  }
  if (!shift.empty()) {
    file.tensors.add("policy.observation_shift", tensor(shift));
    file.tensors.add("policy.observation_scale", tensor(scale));
  }
  file.tensors.add("policy.action_low", tensor(action.low));
  file.tensors.add("policy.action_high", tensor(action.high));
  return file;
}

void Policy::save(const std::filesystem::path& file) const {
  policy_file(*this, FileKind::policy).save(file);
}

}  // namespace pullback
