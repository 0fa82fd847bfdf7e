#include <pullback/engine/support/names.h>
#include <pullback/runs/agent_file.h>
#include <pullback/runs/config/hosted_agent.h>
#include <pullback/runs/config/option_text.h>

namespace pullback {

HostedConfig::HostedConfig(std::string_view algorithm, BatchSpec batch)
    : spec(std::move(batch)), options_(find_named("algorithm", algorithm, agents()).agent_defaults()) {}

void HostedConfig::set(std::string_view name, std::string_view value) {
  std::vector<Option> options = options_->declare();
  find_named("option", "envs", options).target = &spec.count;
  options.push_back({"seed", &seed_, "the seed of every random stream"});
  options.push_back({"threads", &threads, "threads that share the updates", {1, 4096}});
  set_option(find_named("option", name, options), value);
}

std::string HostedConfig::scheduled_option() const {
  for (const Option& option : options_->declare()) {
    const auto* schedule = std::get_if<Schedule*>(&option.target);
    if (schedule != nullptr && !(*schedule)->is_constant()) return option.name;
  }
  return {};
}

std::unique_ptr<Agent> HostedConfig::make_agent(Device device) const {
  return options_->make_agent(
      spec, {.environment = {}, .seed = static_cast<uint64_t>(seed_), .device = device, .network = network});
}

HostedAgent::HostedAgent(const HostedConfig& config, Device device)
    : threads(static_cast<int>(config.threads)),
      learner(config.make_agent(device)),
      loop(*learner, config.spec, device),
      unstarted_schedule_(config.scheduled_option()) {
  learner->use_threads(&threads);
}

void HostedAgent::set_progress(double progress) {
  Option{"progress", &progress, {}, kFraction}.validate();
  learner->set_progress(progress);
  unstarted_schedule_.clear();
}

void HostedAgent::update() {
  // The agent would notice this too, but only partway through an update.
  if (!unstarted_schedule_.empty())
    fail<OrderError>(unstarted_schedule_, " has a schedule, so set_progress comes first");
  loop.update();
}

void HostedAgent::save(const std::filesystem::path& file) const {
  if (loop.is_mid_step()) fail<OrderError>("the last actions have no outcome yet; observe comes first");
  save_agent(*learner, file);
}

void HostedAgent::load(const std::filesystem::path& path) {
  load_agent(*learner, path);
  loop.restart();
}

void HostedAgent::load_weights(const std::filesystem::path& path) const { load_learned(*learner, path); }

}  // namespace pullback
