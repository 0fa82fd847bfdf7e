#pragma once

#include <filesystem>

#include <pullback/engine/named.h>

namespace pullback {

/// The contents of a safetensors file.
struct TensorFile {
  static constexpr size_t kMaxHeaderBytes = size_t{16} << 20;

  Tensors tensors{};
  std::map<std::string, std::string> metadata{};

  /// Throws `InputError`, with the path and the cause, if the file cannot be read or is malformed.
  static TensorFile load(const std::filesystem::path& path);
  /// Replaces the file in one step, so a failure leaves the old one whole.
  void save(const std::filesystem::path& path) const;
};

}  // namespace pullback
