#include <charconv>

#include <pullback/c/boundary.h>
#include <pullback/c/config.h>
#include <pullback/engine/support/names.h>
#include <pullback/runs/config.h>

namespace pullback::c {
namespace {

std::unique_ptr<AgentRecipe> agent_recipe(std::string_view name) {
  // The others, such as MAML, run their environments themselves.
  std::vector<Algorithm> agents = algorithms();
  std::erase_if(agents, [](const Algorithm& algorithm) {
    const std::unique_ptr<Recipe> recipe = algorithm.defaults();
    return dynamic_cast<AgentRecipe*>(recipe.get()) == nullptr;
  });
  return std::unique_ptr<AgentRecipe>(
      static_cast<AgentRecipe*>(find_named("algorithm", name, agents).defaults().release()));
}

/// The shortest text that reads back as the same number, with no exponent if it is whole.
std::string number_text(double value) {
  if (value == std::floor(value) && std::abs(value) < 0x1p63) return text(static_cast<int64_t>(value));
  char digits[32];
  return {digits, std::to_chars(digits, std::end(digits), value, std::chars_format::scientific).ptr};
}

int64_t signed_size(size_t size) { return static_cast<int64_t>(std::min<uint64_t>(size, INT64_MAX)); }

}  // namespace

Blueprint::Blueprint(std::string_view algorithm, int64_t observation_size)
    : spec{{.observation = Box(observation_size), .action = {}}},
      algorithm_(algorithm),
      recipe_(agent_recipe(algorithm)) {}

Blueprint::Blueprint(const Blueprint& other)
    : spec(other.spec),
      algorithm_(other.algorithm_),
      recipe_(agent_recipe(algorithm_)),
      given_(other.given_) {
  const std::vector<Option> options = declare();
  for (const auto& [name, value] : given_) set_option(find_named("option", name, options), value);
}

std::vector<Option> Blueprint::declare() {
  std::vector<Option> options = recipe_->declare();
  find_named("option", "envs", options).target = &spec.count;
  options.push_back({"seed", &seed_, "the seed of every random stream"});
  return options;
}

void Blueprint::set(std::string_view name, const std::string& value) {
  Blueprint changed(*this);
  const std::vector<Option> options = changed.declare();
  const Option& option = find_named("option", name, options);
  set_option(option, value);
  changed.given_[option.name] = value;
  *this = std::move(changed);
}

std::string Blueprint::scheduled_option() const {
  for (const Option& option : recipe_->declare()) {
    const auto* schedule = std::get_if<Schedule*>(&option.target);
    if (schedule != nullptr && !(*schedule)->is_constant()) return option.name;
  }
  return {};
}

std::unique_ptr<Agent> Blueprint::make_agent() const {
  if (spec.action.size() == 0)
    fail<InputError>("the config has no actions; call pullback_config_set_continuous or _set_discrete");
  return recipe_->make_agent(spec, {.environment = {}, .seed = static_cast<uint64_t>(seed_)});
}

}  // namespace pullback::c

using namespace pullback::c;

pullback_status pullback_config_create(const char* algorithm, size_t observation_size,
                                       pullback_config** config) {
  return guarded(__func__, {{algorithm, "algorithm"}, cleared(config, "config")}, [&] {
    *config = new pullback_config{{algorithm, signed_size(observation_size)}};
  });
}

pullback_status pullback_config_set_continuous(pullback_config* config, const float* low, const float* high,
                                               size_t size) {
  return guarded(__func__, {{config, "config"}, {low, "low"}, {high, "high"}}, [&] {
    const int64_t checked = pullback::Box(signed_size(size)).size();
    config->blueprint.spec.action =
        pullback::Box(std::vector(low, low + checked), std::vector(high, high + checked));
  });
}

pullback_status pullback_config_set_discrete(pullback_config* config, size_t choices) {
  return guarded(__func__, {{config, "config"}},
                 [&] { config->blueprint.spec.action = pullback::Discrete(signed_size(choices)); });
}

pullback_status pullback_config_set(pullback_config* config, const char* name, const char* value) {
  return guarded(__func__, {{config, "config"}, {name, "name"}, {value, "value"}},
                 [&] { config->blueprint.set(name, value); });
}

pullback_status pullback_config_set_number(pullback_config* config, const char* name, double value) {
  return guarded(__func__, {{config, "config"}, {name, "name"}},
                 [&] { config->blueprint.set(name, number_text(value)); });
}

void pullback_config_destroy(pullback_config* config) { delete config; }
