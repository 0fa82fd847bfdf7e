// Reads any bytes as a config file, and a few short lines as --set. Either is refused with an InputError,
// or gives a config that reads back as it was written.
#include <fstream>
#include <sstream>

#include <pullback/runs/config/config.h>
#include <pullback/walker/walker.h>

namespace pullback {
namespace {

const char* file_of(std::string_view bytes, const char* name) {
  std::remove(name);  // Some file systems sync a file that is written over.
  std::ofstream(name, std::ios::binary) << bytes;
  return name;
}

void require_round_trip(const Config& config) {
  const std::string written = config.to_toml();
  if (Config::load(file_of(written, "written.toml")).to_toml() != written) std::abort();
}

template <class Read>
bool is_accepted(const Read& read) {
  try {
    read();
    return true;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int*, char***) {
  offer_walker();
  std::filesystem::create_directory("corpus");
  file_of("hidden=8,8\nlr=[1e-3, 0]", "corpus/typed");
  for (const Algorithm& algorithm : algorithms())
    file_of(Config(algorithm.name, "PointMass2D").to_toml(), ("corpus/" + algorithm.name).c_str());
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string bytes(data, data + size);
  std::optional<Config> loaded;
  if (is_accepted([&] { loaded = Config::load(file_of(bytes, "input.toml")); })) require_round_trip(*loaded);

  constexpr size_t kLongestTyped = 100;
  if (size > kLongestTyped) return 0;
  Config typed(algorithms()[size % algorithms().size()].name, "Bandit");
  std::istringstream lines(bytes);
  for (std::string line; std::getline(lines, line);) {
    if (!is_accepted([&] { typed.set(line); })) return 0;
  }
  require_round_trip(typed);
  return 0;
}

}  // namespace pullback
