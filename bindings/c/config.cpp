#include <charconv>

#include <pullback/bindings/c/boundary.h>
#include <pullback/bindings/c/config.h>

namespace pullback::c {
namespace {

/// The shortest text that reads back as the same number, with no exponent if it is whole.
std::string number_text(double value) {
  if (value == std::floor(value) && std::abs(value) < 0x1p63) return text(static_cast<int64_t>(value));
  char digits[32];
  return {digits, std::to_chars(digits, std::end(digits), value, std::chars_format::scientific).ptr};
}

int64_t signed_size(size_t size) { return static_cast<int64_t>(std::min<uint64_t>(size, INT64_MAX)); }

}  // namespace

}  // namespace pullback::c

using namespace pullback::c;

pullback_status pullback_config_create(const char* algorithm, size_t observation_size,
                                       pullback_config** config) {
  return guarded(__func__, {{algorithm, "algorithm"}, cleared(config, "config")}, [&] {
    *config = new pullback_config{
        {algorithm, {{.observation = pullback::Box(signed_size(observation_size)), .action = {}}}}};
  });
}

pullback_status pullback_config_set_continuous(pullback_config* config, const float* low, const float* high,
                                               size_t size) {
  return guarded(__func__, {{config, "config"}, {low, "low"}, {high, "high"}}, [&] {
    const int64_t checked = pullback::Box(signed_size(size)).size();
    config->hosted.spec.action =
        pullback::Box(std::vector(low, low + checked), std::vector(high, high + checked));
  });
}

pullback_status pullback_config_set_discrete(pullback_config* config, size_t choices) {
  return guarded(__func__, {{config, "config"}},
                 [&] { config->hosted.spec.action = pullback::Discrete(signed_size(choices)); });
}

pullback_status pullback_config_set(pullback_config* config, const char* name, const char* value) {
  return guarded(__func__, {{config, "config"}, {name, "name"}, {value, "value"}},
                 [&] { config->hosted.set(name, value); });
}

pullback_status pullback_config_set_number(pullback_config* config, const char* name, double value) {
  return guarded(__func__, {{config, "config"}, {name, "name"}},
                 [&] { config->hosted.set(name, number_text(value)); });
}

void pullback_config_destroy(pullback_config* config) { delete config; }
