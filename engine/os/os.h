#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <system_error>

// All that pullback asks of the operating system beyond standard C++. posix.cpp and windows.cpp answer.
namespace pullback::os {

// The machine

std::string host_name();
/// A '1' for each core that this process may run on, and a '0' for others. It is empty if that is unknown.
std::string allowed_cores();
/// The machine's memory, or a container's or this process's share of it.
double memory_bytes();

// The process

int64_t process_id();
/// Whether standard error is a terminal, in which a line can be drawn again.
bool has_terminal();
/// The number that all of `digits` spell, whatever the locale. libc++ has no `from_chars` for it.
std::optional<double> parse_double(const std::string& digits);

// Pages

/// Whether this could be a pointer to the heap, a stack or the program, and there is memory there.
bool is_address(uint64_t word);
void prefer_huge_pages(void* start, size_t bytes);
/// Gives whole pages back, which then read as zeros. Returns false if it did nothing.
bool discard_pages(void* start, size_t bytes);

// Files. Failures are thrown as `std::system_error`.

/// It grows at its end, and is made if it is missing. Nothing is buffered.
class File {
 public:
  explicit File(const std::filesystem::path& path);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  int64_t size() const;
  void resize(int64_t bytes);
  void append(std::string_view bytes);
  /// Returns once all of it is on the disk.
  void sync();

 private:
  intptr_t handle_;
};

/// Replaces any file at `to`, in one step.
void rename(const std::filesystem::path& from, const std::filesystem::path& to);
/// Returns once the names in the folder are on the disk.
void sync_folder(const std::filesystem::path& folder);

/// A lock lasts until `unlock` or the end of the process, and leaves nothing on the disk. There is none if
/// another has it.
std::optional<intptr_t> lock_folder(const std::filesystem::path& folder);
void unlock(intptr_t lock);

}  // namespace pullback::os
