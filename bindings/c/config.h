#pragma once

#include <pullback/runs/config/hosted_agent.h>

struct pullback_config {
  pullback::HostedConfig hosted;
  bool is_masked = false;
};
