#include <pullback/algos/action_head.h>
#include <pullback/algos/policy/file.h>
#include <pullback/algos/policy/parts.h>
#include <pullback/version.h>

namespace pullback {

TensorFile policy_file(const Policy& policy, const char* format) {
  const PolicyParts& parts = policy.parts();
  const Space& action = parts.spaces.action;
  TensorFile file{.metadata = {{"format", format},
                               {"format_version", parts.description.contains("head") ? "1" : "2"},
                               {"pullback_version", PULLBACK_VERSION},
                               {"policy.graph", parts.graph().to_text()},
                               {"policy.spaces", write_spaces(parts.spaces)},
                               {"policy.action_type", action.is_integer() ? "integer" : "float"}}};
  if (!parts.origin.empty()) file.metadata["policy.origin"] = parts.origin;
  for (const auto& [key, value] : parts.description) file.metadata["policy." + key] = value;
  for (const FrozenNode& node : parts.graph().nodes()) {
    if (node.kind == FrozenNode::Kind::constant)
      file.tensors.add("policy." + node.name, tensor(node.values, Shape(node.attributes)));
  }
  file.tensors.add("policy.action_low", tensor(ActionScale(action).low));
  file.tensors.add("policy.action_high", tensor(ActionScale(action).high));
  return file;
}

void Policy::save(const std::filesystem::path& file) const {
  policy_file(*this, "pullback policy").save(file);
}

}  // namespace pullback
