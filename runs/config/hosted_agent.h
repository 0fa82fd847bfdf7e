#pragma once

#include <pullback/algos/host_loop.h>
#include <pullback/algos/registry.h>

// What the C API and Python make their agents of.
namespace pullback {

/// An algorithm with its options set. They are those of the same algorithm on the command line, with no
/// preset.
class HostedConfig {
 public:
  /// Throws `InputError` unless the algorithm is an agent that can act in a host's loop.
  HostedConfig(std::string_view algorithm, BatchSpec batch);

  /// If the name or the value is wrong, it throws `InputError` and changes nothing.
  void set(std::string_view name, std::string_view value);
  /// The name of an option that moves with progress, or nothing.
  std::string scheduled_option() const;
  std::unique_ptr<Agent> make_agent(Device device) const;

  BatchSpec spec;
  int64_t threads = 1;
  NetworkFactory network{};

 private:
  std::shared_ptr<AgentConfig> options_;  ///< Copies share them.
  int64_t seed_ = 0;
};

/// An agent in a host's loop, with the rules of order that every language has.
class HostedAgent {
 public:
  explicit HostedAgent(const HostedConfig& config, Device device = {});

  void set_progress(double progress);
  void update();
  void save(const std::filesystem::path& file) const;
  void load(const std::filesystem::path& path);
  void load_weights(const std::filesystem::path& path) const;

  ThreadPool threads;
  const std::unique_ptr<Agent> learner;
  HostLoop loop;

 private:
  std::string unstarted_schedule_;  ///< The name of an option that waits to be told the progress
};

}  // namespace pullback
