#include <algorithm>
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

pullback_status pullback_config_set_multi_discrete(pullback_config* config, const size_t* choices,
                                                   size_t size) {
  return guarded(__func__, {{config, "config"}, {choices, "choices"}}, [&] {
    std::vector<int64_t> counts(pullback::Box(signed_size(size)).size());
    std::transform(choices, choices + counts.size(), counts.begin(), signed_size);
    config->hosted.spec.action = pullback::MultiDiscrete(counts);
  });
}

pullback_status pullback_config_set_image(pullback_config* config, size_t height, size_t width,
                                          size_t channels) {
  return guarded(__func__, {{config, "config"}}, [&] {
    pullback::Space& observation = config->hosted.spec.observation;
    const pullback::Box image({signed_size(height), signed_size(width), signed_size(channels)}, {0}, {255},
                              "uint8");
    const int64_t rest = observation.size() - image.size();
    if (rest < 0 || image.size() == 0)
      pullback::fail<pullback::InputError>("an image of ", image.size(),
                                           " elements does not fit an observation of ", observation.size());
    observation = rest == 0 ? pullback::Space(image) : pullback::Tuple({image, pullback::Box(rest)});
  });
}

pullback_status pullback_config_set_masked(pullback_config* config) {
  return guarded(__func__, {{config, "config"}}, [&] { config->is_masked = true; });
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
