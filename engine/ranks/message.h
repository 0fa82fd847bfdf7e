#pragma once

#include <pullback/engine/named.h>

// Messages between ranks, which run the same build. Both classes take the same calls, so one generic function
// can say what a message holds, for writing and for reading.
namespace pullback {

class MessageWriter {
 public:
  template <class T>
  void operator()(std::span<T> items) {
    static_assert(std::is_trivially_copyable_v<T>);
    bytes_.append(reinterpret_cast<const char*>(items.data()), items.size_bytes());
  }
  template <class T>
  void operator()(const T& item) {
    (*this)(std::span(&item, 1));
  }
  void operator()(const std::string& words);
  void operator()(const Tensors& tensors);

  std::string take() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

/// It throws if the message ends early.
class MessageReader {
 public:
  /// Tensors that their writer did not have on the host go to `device`.
  explicit MessageReader(std::string_view bytes, Device device = {}) : bytes_(bytes), device_(device) {}

  template <class T>
  void operator()(std::span<T> items) {
    static_assert(std::is_trivially_copyable_v<T>);
    next(items.size_bytes()).copy(reinterpret_cast<char*>(items.data()), items.size_bytes());
  }
  template <class T>
  void operator()(T& item) {
    (*this)(std::span(&item, 1));
  }
  void operator()(std::string& words);
  void operator()(Tensors& tensors);

  bool is_at_end() const { return bytes_.empty(); }

 private:
  std::string_view next(size_t count);

  std::string_view bytes_;
  Device device_;
};

}  // namespace pullback
