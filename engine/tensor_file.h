#pragma once

#include <filesystem>

#include <pullback/engine/named.h>

namespace pullback {

class TensorReader;

/// The contents of a safetensors file.
struct TensorFile {
  static constexpr size_t kMaxHeaderBytes = size_t{4} << 20;

  Tensors tensors{};
  std::map<std::string, std::string> metadata{};

  /// Throws `InputError`, with the path and the cause, if the file cannot be read, is malformed or fails its
  /// checksums.
  static TensorFile load(const std::filesystem::path& path);
  /// Adds checksums, and replaces the file in one step, so a failure leaves the old one whole.
  void save(const std::filesystem::path& path) const;
};

/// The tensors whose names begin with `prefix`, without it.
Tensors read_tensors(TensorReader& reader, std::string_view prefix = {});

/// Fills each variable from `prefix` and its name, a piece at a time, so that a large one is never in memory
/// twice. If the file is damaged, a name is missing, or a shape or type differs, it throws and fills none.
void read_into(TensorReader& reader, const Variables& variables, const std::string& prefix = {});

}  // namespace pullback
