#pragma once

#include <filesystem>

#include <pullback/engine/named.h>

namespace pullback {

/// The contents of a safetensors file.
struct TensorFile {
  Tensors tensors{};
  std::map<std::string, std::string> metadata{};

  /// Throws `InputError`, with the path and the cause, if the file cannot be read, is malformed or fails its
  /// checksums.
  static TensorFile load(const std::filesystem::path& path);
  /// Adds checksums, and replaces the file in one step, so a failure leaves the old one whole.
  void save(const std::filesystem::path& path) const;
};

}  // namespace pullback
