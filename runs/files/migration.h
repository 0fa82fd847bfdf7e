#pragma once

#include <pullback/engine/files/tensor_reader.h>
#include <pullback/engine/named.h>

namespace pullback {

inline constexpr const char* kAgentPrefix = "agent.";

/// Fills variables from the tensors "agent.<name>" of a file of any state version. If any is missing or does
/// not fit, it throws and fills none. If they are the `whole` state, the file must have no others either.
void read_agent(TensorReader& file, const Variables& variables, bool whole);

}  // namespace pullback
