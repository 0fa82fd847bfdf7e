// Reads any bytes as a policy and as a checkpoint, and trains on from whatever is accepted. A reader may
// throw only InputError. Checksums would stop nearly every mutated file at the door, so most mutations change
// one tensor and save the file again.
#include <unistd.h>

#include <pullback/algos/policy/file.h>
#include <pullback/engine/files/files.h>
#include <pullback/engine/files/read_tensors.h>
#include <pullback/engine/ops.h>
#include <pullback/envs/built_in.h>
#include <pullback/runs/files/checkpoint.h>
#include <pullback/runs/run.h>
#include <pullback/walker/walker.h>

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace pullback {
namespace {

namespace fs = std::filesystem;

fs::path scratch() { return fs::temp_directory_path() / text("pullback-fuzz-", getpid()); }

std::vector<Config> tiny_runs() {
  std::vector<Config> runs;
  const auto add = [&](const char* algorithm, const char* environment,
                       const std::vector<std::string>& settings) {
    Config& config = runs.emplace_back(algorithm, environment);
    config.set_all(settings);
    config.set_all({"hidden=2", "steps=240"});
  };
  add("ppo", "CartPole-v1", {"envs=2", "rollout=3", "batch=6", "epochs=1", "normalize_observations=true"});
  add("td3", "Pendulum-v1", {"envs=2", "replay=8", "batch=2", "warmup=200", "noise=ou"});
  add("maml", "Bandit", {"tasks=1", "episodes=2"});
  add("spdl", "PointMass2D",
      {"envs=2", "rollout=3", "batch=6", "epochs=1", "teacher_update_offset=0", "teacher_update_frequency=6",
       "test_every=1e9"});
  try {
    built_in_environment("StumpTracks").spec();
    add("spdl", "StumpTracks", {"envs=1", "rollout=3", "batch=3", "epochs=1", "test_every=1e9"});
    runs.back().steps = 3;
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): this build has no Box2D
  }
  return runs;
}

/// By the name of their environment. Each is used again and again, because building one takes far longer.
std::map<std::string, std::shared_ptr<Algorithm>>& learners() {
  static std::map<std::string, std::shared_ptr<Algorithm>> all;
  return all;
}

void act_once(const Policy& policy) {
  policy_file(policy, "");
  std::vector<float> observation(policy.observation_size(), 1), action(policy.action_size()),
      room(policy.scratch_size());
  if (policy.act(observation, action, room) == Policy::Status::wrong_size) std::abort();
}

void train_on(Algorithm& algorithm, const std::string& environment) {
  try {
    algorithm.take_metrics();
    // TD3 makes every update that its counters call for, and a mutation can call for years of them.
    if (environment == "Pendulum-v1") {
      algorithm.learner().losses();
    } else {
      algorithm.collect(Collector::kUnlimited);
      algorithm.learner().update();
    }
    algorithm.save();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): absurd numbers may stop a run, but not crash it
  }
}

void read_as_checkpoint(std::span<const std::byte> bytes) {
  try {
    TensorReader reader(bytes);
    act_once(read_policy(reader));
    const auto found = learners().find(reader.metadata["environment"]);
    if (found == learners().end()) return;
    const fs::path file = scratch() / "input";
    OutputFile(file).append({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    restore(*found->second, file);
    train_on(*found->second, found->first);
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): refusing is right
  }
}

Tensor mutated(const Tensor& value, Rng& rng) {
  constexpr double kAwkward[] = {0,      -1,     1,       2,     0.5,      1e9, 0x1p31,
                                 0x1p53, 0x1p63, -0x1p63, 1e308, INFINITY, NAN};
  const int64_t count = value.count(), width = size_of(value.dtype());
  std::vector<uint8_t> bytes(count * width + 64);
  value.copy_to(bytes.data(), value.dtype());
  Shape shape = value.shape();
  switch (rng.integer(8)) {
    case 0: return cast(value, static_cast<DType>(rng.integer(5)));
    case 1: shape = rng.integer(2) == 0 ? Shape{1, count} : Shape{rng.integer(3), 0}; break;
    case 2:
      shape = {static_cast<int64_t>(LLVMFuzzerMutate(bytes.data(), count * width, bytes.size())) / width};
      break;
    case 3:
    case 4:
      if (count > 0) LLVMFuzzerMutate(bytes.data(), count * width, count * width);
      break;
    default:
      cast(tensor(kAwkward[rng.integer(std::ssize(kAwkward))]), value.dtype())
          .copy_to(&bytes[rng.integer(count + 1) * width], value.dtype());
  }
  return {bytes.data(), shape, value.dtype()};
}

/// Returns nothing unless the bytes are a sound file.
std::string with_one_tensor_changed(std::span<const std::byte> bytes, Rng& rng) {
  // The tensors that have readers of their own are few, and deserve as many tries as the agent's.
  constexpr const char* kParts[] = {"agent.", "practice.", "practice.", "policy.", "run."};
  try {
    TensorReader reader(bytes);
    const Tensors all = read_tensors(reader);
    const std::vector<std::string> names = all.starting_with(kParts[rng.integer(std::ssize(kParts))]).names();
    if (names.empty()) return {};
    const std::string& chosen = names[rng.integer(std::ssize(names))];
    TensorFile file{.metadata = reader.metadata};
    for (const auto& [name, value] : all) {
      if (name != chosen || rng.integer(50) > 0)
        file.tensors.add(name, name == chosen ? mutated(value, rng) : value);
    }
    file.save(scratch() / "mutant");
    return text(open_file(scratch() / "mutant").rdbuf());
  } catch (const Error&) {
    return {};
  }
}

/// Adds a copy too, whose checksums go by other names and so are not compared.
void add_seed(const fs::path& file, fs::path seed) {
  std::string bytes = text(open_file(file).rdbuf());
  OutputFile{seed}.append(bytes);
  for (int key = 0; key < 2; ++key) bytes[bytes.find("_crc32")] = '-';
  OutputFile(seed += "-unchecked").append(bytes);
}

void prepare(const fs::path& corpus) {
  offer_walker();
  for (const Config& config : tiny_runs()) {
    const std::string& name = config.environment();
    start_run(config, scratch() / name, {}, {});
    learners()[name] = build_algorithm(config, {});
    if (!is_directory(corpus)) continue;
    add_seed(checkpoint_path(scratch() / name), corpus / name);
    Policy::load(scratch() / name).save(scratch() / "policy");
    add_seed(scratch() / "policy", corpus / (name + "-policy"));
  }
}

}  // namespace
}  // namespace pullback

// NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter): libFuzzer chooses these
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  pullback::prepare((*arguments)[*count - 1]);
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  pullback::Rng rng(seed);
  const std::string changed =
      rng.integer(3) > 0 ? pullback::with_one_tensor_changed(std::as_bytes(std::span(data, size)), rng) : "";
  if (!changed.empty() && changed.size() <= max_size)
    return changed.copy(reinterpret_cast<char*>(data), max_size);
  return LLVMFuzzerMutate(data, size, max_size);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  pullback::read_as_checkpoint(std::as_bytes(std::span(data, size)));
  return 0;
}
// NOLINTEND(readability-identifier-naming, readability-non-const-parameter)
