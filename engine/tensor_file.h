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
  static TensorFile load(const std::filesystem::path& path,
                         const std::function<bool(const std::string&)>& is_wanted = {});
  /// Fills each variable from its namesake, a piece at a time, so that a large one is never in memory twice.
  /// If a name is missing, or a shape or type differs, it throws and fills none.
  static void load_into(const std::filesystem::path& path, const Variables& variables);
  /// Replaces the file in one step, so a failure leaves the old one whole.
  void save(const std::filesystem::path& path) const;
};

}  // namespace pullback
