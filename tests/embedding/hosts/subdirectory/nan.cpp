// The host's -ffast-math and -fno-exceptions must not have reached the library's checks.
#include <cstdint>
#include <cstring>

#include <pullback/c/api.h>

static_assert(__cplusplus == 201103L, "the C API must not raise the host's standard");

int main() {
  const uint32_t bits = 0x7FC00000;
  float nan = 0, action = 0;
  std::memcpy(&nan, &bits, sizeof nan);
  pullback_config* config = nullptr;
  pullback_agent* agent = nullptr;
  pullback_config_create("ppo", 1, &config);
  pullback_config_set_discrete(config, 2);
  pullback_agent_create(config, &agent);
  return pullback_agent_act(agent, &nan, 1, &action, 1) == PULLBACK_NOT_FINITE ? 0 : 1;
}
