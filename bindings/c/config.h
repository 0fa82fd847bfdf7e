#pragma once

#include <pullback/runs/recipes/hosted_agent.h>

struct pullback_config {
  pullback::Blueprint blueprint;
};
