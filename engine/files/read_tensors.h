#pragma once

#include <pullback/engine/files/tensor_reader.h>
#include <pullback/engine/named.h>

namespace pullback {

/// The tensors whose names begin with `prefix`, without it.
Tensors read_tensors(TensorReader& reader, std::string_view prefix = {});

/// Fills each variable from `prefix` and its name, a piece at a time, so that a large one is never in memory
/// twice. If the file is damaged, a name is missing, or a shape or type differs, it throws and fills none.
void read_into(TensorReader& reader, const Variables& variables, const std::string& prefix = {});

}  // namespace pullback
