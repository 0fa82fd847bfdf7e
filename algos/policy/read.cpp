// Nothing here may use a Tensor, or every program that runs a policy would carry the engine.
#include <algorithm>
#include <cmath>

#include <pullback/algos/policy/file.h>
#include <pullback/algos/policy/parts.h>

namespace pullback {

namespace {

std::vector<float> read_entry(TensorReader& file, const TensorReader::Entry* stored, const std::string& name,
                              const Shape& shape) {
  if (stored == nullptr) fail("it has no tensor 'policy.", name.substr(0, 100), '\'');
  if (stored->shape != shape || stored->dtype != DType::float32)
    fail('\'', stored->name, "' must be float32", shape, ", but is ", stored->dtype, stored->shape);
  std::vector<float> values(shape.count());
  file.read(*stored, std::as_writable_bytes(std::span(values)));
  // A bound or a mask may be infinite.
  const bool is_weight = !name.starts_with(FrozenGraph::kUnnamed) && !name.starts_with("action_");
  if (std::ranges::any_of(values,
                          [&](float value) { return is_weight ? !std::isfinite(value) : std::isnan(value); }))
    fail('\'', stored->name, "' holds an infinity or a NaN");
  return values;
}

Policy read_graph_policy(TensorReader& file) {
  std::map<std::string, const TensorReader::Entry*> entries;
  for (const TensorReader::Entry& entry : file.entries) entries[entry.name] = &entry;
  FrozenGraph graph = FrozenGraph::from_text(
      metadata_of(file, "policy.graph"), [&](const std::string& name, const Shape& shape) {
        return read_entry(file, entries["policy." + name], name, shape);
      });
  int64_t most_floats = 0;
  for (const FrozenNode& node : graph.nodes()) most_floats = std::max(most_floats, node.size);
  std::map<std::string, std::string> description;
  for (const char* key : {"activation", "layer_norm", "head", "bounding"}) {
    if (file.metadata.contains(text("policy.", key)))
      description[key] = metadata_of(file, text("policy.", key));
  }
  return Policy(std::make_shared<PolicyParts>(
      std::move(graph), read_spaces(metadata_of(file, "policy.spaces"), most_floats),
      file.metadata.contains("policy.origin") ? metadata_of(file, "policy.origin") : "", description));
}

}  // namespace

const std::string& metadata_of(const TensorReader& file, const std::string& key) {
  const auto found = file.metadata.find(key);
  if (found == file.metadata.end()) fail("its metadata has no '", key, "', so pullback did not write it");
  return found->second;
}

const TensorReader::Entry* find_policy_tensor(const TensorReader& file, const std::string& name) {
  const auto found = std::ranges::find(file.entries, "policy." + name, &TensorReader::Entry::name);
  return found == file.entries.end() ? nullptr : &*found;
}

std::vector<float> read_policy_tensor(TensorReader& file, const std::string& name, const Shape& shape) {
  return read_entry(file, find_policy_tensor(file, name), name, shape);
}

void require_version(const TensorReader& file, const char* what, int newest) {
  const std::string& version = metadata_of(file, text(what, "_version"));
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
  return blaming_the_file([&] {
    return file.metadata.contains("policy.graph") ? read_graph_policy(file) : read_mlp_policy(file);
  });
}

TensorReader open_policy_file(const std::filesystem::path& path) {
  std::error_code ignored;  // Opening the path will say what is wrong with it.
  if (!is_directory(path, ignored)) return TensorReader(path);
  if (!exists(path / kCheckpointName, ignored)) {
    for (const std::filesystem::path& run : std::filesystem::directory_iterator(path, ignored)) {
      if (run.filename().string().starts_with(kSeedPrefix))
        fail<InputError>(path.string(), " holds runs of several seeds; choose one, such as ", run.string());
    }
  }
  return TensorReader(path / kCheckpointName);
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
