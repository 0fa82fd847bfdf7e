#include <pullback/algos/policy/parts.h>
#include <pullback/engine/files/files.h>
#include <pullback/engine/frozen/onnx_printer.h>
#include <pullback/runs/export.h>
#include <pullback/runs/folder.h>

namespace pullback {

std::string to_onnx(const Policy& policy) {
  using Type = OnnxPort::Type;
  const Space& action = policy.action_space();
  std::vector<OnnxPort> inputs{{"observation", {policy.observation_size() - policy.mask_size()}}};
  std::vector<OnnxPort> outputs{{"action", action.shape, action.is_integer() ? Type::int64 : Type::float32}};
  if (policy.state_size() > 0) {
    inputs.push_back({"state", {policy.state_size()}});
    outputs.push_back({"next_state", {policy.state_size()}, Type::float32, "state"});
  }
  if (policy.mask_size() > 0) inputs.push_back({"mask", {policy.mask_size()}, Type::boolean});
  return print_onnx(policy.parts().graph(), inputs, outputs,
                    {{"spaces", write_spaces(policy.parts().spaces)}});
}

void export_policy(const Policy& policy, const std::filesystem::path& file, ExportFormat format,
                   const std::string& name) {
  require_place_for_output(file);
  if (file.has_parent_path()) create_folder(file.parent_path());
  if (format == ExportFormat::safetensors) return policy.save(file);
  const std::string contents = format == ExportFormat::c ? to_c_header(policy, name) : to_onnx(policy);
  replace_file(file, [&](std::ostream& out) { out << contents; });
}

}  // namespace pullback
