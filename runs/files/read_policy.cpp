// Nothing here may use a Tensor, or every program that runs a policy would carry the engine.
#include <algorithm>

#include <nlohmann/json.hpp>

#include <pullback/algos/parts/networks.h>
#include <pullback/engine/files/files.h>
#include <pullback/engine/support/names.h>
#include <pullback/runs/files/policy_file.h>
#include <pullback/runs/folder.h>

namespace pullback {
namespace {

const std::string& note(const TensorReader& file, const std::string& key) {
  const auto found = file.metadata.find(key);
  if (found == file.metadata.end()) fail("its metadata has no '", key, "', so pullback did not write it");
  return found->second;
}

/// Release 0.1 kept a run's spaces only in a file beside its policies.
void add_spaces_of_run(Policy::Parts& parts, const std::filesystem::path& policy_file) {
  const std::filesystem::path file = spaces_path(policy_file.parent_path());
  if (std::error_code absent; !is_regular_file(file, absent) || !is_run_file(policy_file)) return;
  parts.spaces = text(open_file(file).rdbuf());
  try {
    const nlohmann::json spaces = nlohmann::json::parse(parts.spaces);
    const nlohmann::json& action = spaces.at("action");
    if (parts.action.is_discrete()) parts.action = Discrete(parts.action.choices, action.at("start"));
    parts.action.is_integer = !action.value("dtype", "float").starts_with("float");
  } catch (const nlohmann::json::exception&) {
    fail(file.string(), " is damaged");
  }
}

class PolicyReader {
 public:
  explicit PolicyReader(TensorReader& file) : file_(file) {}

  Policy read() {
    Policy::Parts parts{{}, find_activation(note(file_, "policy.activation")), {}};

    const int64_t inputs = entry("policy.0.weight").shape[0];
    int64_t width = inputs;
    for (std::string layer = "policy.0";
         find(layer + ".weight") != nullptr && parts.layers.size() <= Mlp::kMaxHiddenLayers + 1;
         layer = text("policy.", parts.layers.size())) {
      const int64_t outputs = entry(layer + ".weight").shape[1];
      parts.layers.push_back(
          {finite(layer + ".weight", {width, outputs}), finite(layer + ".bias", {outputs})});
      width = outputs;
    }

    const size_t head = find_name("head", note(file_, "policy.head"), {"argmax", "clip", "tanh"});
    parts.squashes = head == 2;
    parts.action =
        head == 0 ? Space(Discrete(width, has_whole_action_space(file_) ? first_choice() : 0))
                  : Space(Box(floats("policy.action_low", {width}), floats("policy.action_high", {width})));
    if (has_whole_action_space(file_)) {
      parts.action.is_integer = head != 0 && note(file_, "policy.action_type") == "integer";
      if (file_.metadata.contains("policy.spaces")) parts.spaces = note(file_, "policy.spaces");
    } else {
      add_spaces_of_run(parts, file_.source());
    }
    if (find("policy.observation_shift") != nullptr || find("policy.observation_scale") != nullptr) {
      parts.shift = finite("policy.observation_shift", {inputs});
      parts.scale = finite("policy.observation_scale", {inputs});
    }
    return Policy(std::move(parts));
  }

 private:
  using Entry = TensorReader::Entry;

  int64_t first_choice() {
    return std::llround(std::clamp(finite("policy.action_low", {1})[0], -1e9F, 1e9F));
  }

  const Entry* find(const std::string& name) const {
    const auto found = std::ranges::find(file_.entries, name, &Entry::name);
    return found == file_.entries.end() ? nullptr : &*found;
  }

  const Entry& entry(const std::string& name) const {
    const Entry* found = find(name);
    if (found == nullptr) fail("it has no tensor '", name, '\'');
    return *found;
  }

  std::vector<float> floats(const std::string& name, const Shape& shape) {
    const Entry& stored = entry(name);
    if (stored.shape != shape || stored.dtype != DType::float32)
      fail('\'', name, "' must be float32", shape, ", but is ", stored.dtype, stored.shape);
    std::vector<float> values(shape.count());
    file_.read(stored, std::as_writable_bytes(std::span(values)));
    return values;
  }

  std::vector<float> finite(const std::string& name, const Shape& shape) {
    std::vector<float> values = floats(name, shape);
    if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
      fail('\'', name, "' holds an infinity or a NaN");
    return values;
  }

  TensorReader& file_;
};

}  // namespace

void require_version(const TensorReader& file, const char* what, int newest) {
  const std::string& version = note(file, text(what, "_version"));
  for (int known = 1; known <= newest; ++known) {
    if (version == text(known)) return;
  }
  fail("it has ", what, " version ", version.substr(0, 20), ", and this pullback reads up to version ",
       newest);
}

Policy read_policy(TensorReader& file) {
  const auto blaming_the_file = [&](const auto& step) {
    try {
      return step();
    } catch (const Error& error) {
      fail<InputError>("cannot use ", file.source(), ": ", error.what());
    }
  };
  // A newer format may check itself in another way, and is not to be called damaged.
  blaming_the_file([&] { require_version(file, "format", kFormatVersion); });
  file.verify();
  return blaming_the_file([&] { return PolicyReader(file).read(); });
}

TensorReader open_policy_file(const std::filesystem::path& path) {
  refuse_several_seeds(path);
  std::error_code ignored;  // Opening the path will say what is wrong with it.
  return TensorReader(is_directory(path, ignored) ? checkpoint_path(path) : path);
}

Policy Policy::load(const std::filesystem::path& path) {
  TensorReader file = open_policy_file(path);
  return read_policy(file);
}

Policy Policy::from_bytes(std::span<const std::byte> contents) {
  TensorReader file(contents);
  return read_policy(file);
}

}  // namespace pullback
