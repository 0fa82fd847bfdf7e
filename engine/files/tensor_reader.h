#pragma once

#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <vector>

#include <pullback/engine/shape.h>

namespace pullback {

/// A safetensors file whose header has been read and checked. It deals in bytes, not tensors, so a program
/// that only runs a policy links none of the engine. Everything throws `InputError`, with the source and the
/// cause. If the file has checksums, which cover every byte, the first `read` compares them.
class TensorReader {
 public:
  struct Entry {
    std::string name;
    DType dtype;
    Shape shape;
    uint64_t begin, end;
    /// One that is stored in 16 bits is read as float32.
    enum class Half : std::uint8_t { none, float16, bfloat16 } half = Half::none;
  };

  explicit TensorReader(const std::filesystem::path& path);
  /// Reads a file's contents in place. They must outlive the reader.
  explicit TensorReader(std::span<const std::byte> contents);

  /// Compares the checksums, unless that has been done.
  void verify();
  /// Fills `bytes` from a tensor, starting at its element `first`.
  void read(const Entry& entry, std::span<std::byte> bytes, int64_t first = 0);
  /// The file's path, or words for the contents in memory.
  const std::string& source() const { return source_; }

  std::vector<Entry> entries;
  std::map<std::string, std::string> metadata;

 private:
  void read_header();
  void read_entries();
  [[nodiscard]] bool fetch(uint64_t position, std::span<std::byte> bytes);
  [[noreturn]] void refuse(std::string_view cause) const;

  std::string source_;
  std::ifstream file_;
  std::span<const std::byte> contents_;
  uint64_t size_ = 0, data_start_ = 0;
  bool is_header_intact_ = true;
  std::optional<std::string> data_checksum_;  ///< Until it has been compared
};

}  // namespace pullback
