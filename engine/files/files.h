#pragma once

#include <filesystem>
#include <fstream>
#include <functional>

#include <pullback/engine/os/os.h>

// Every failure here is thrown with the path and the cause.
namespace pullback {

/// Throws `InputError` unless it is a file that can be read.
std::ifstream open_file(const std::filesystem::path& path);

/// Throws `InputError` if the path is a pipe, a socket or a device.
void refuse_special_file(const std::filesystem::path& path);

/// For people to read: a path within the working directory loses that part.
std::filesystem::path as_seen_from_here(const std::filesystem::path& path);

/// Makes the folder and its parents, and returns false if it was there already.
bool create_folder(const std::filesystem::path& path);

/// Gives a file or a folder its new name in one step, and returns once that is on the disk.
void move_into_place(const std::filesystem::path& from, const std::filesystem::path& to);

/// Has `write` fill a temporary file, which takes the place of `path` in one step once it is on the disk. So
/// whatever fails, even the power, `path` is either the old file or the whole new one.
void replace_file(const std::filesystem::path& path, const std::function<void(std::ostream&)>& write);

/// A file that grows at its end. Nothing is buffered, so other processes see each write at once.
class OutputFile {
 public:
  /// Makes the file, or cuts it to its first `bytes`.
  explicit OutputFile(std::filesystem::path path, int64_t bytes = 0);

  void append(std::string_view bytes);
  /// As a hole, which takes no time and no room on most file systems.
  void append_zeros(int64_t count);
  /// Returns once all that was appended is on the disk.
  void sync();

 private:
  std::filesystem::path path_;
  os::File file_;
};

/// Keeps all other holders out of a folder, until it or its process ends. It leaves nothing on the disk.
class FolderLock {
 public:
  /// Throws `InputError` if the folder is held.
  explicit FolderLock(const std::filesystem::path& folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock() { os::unlock(*lock_); }

 private:
  std::optional<intptr_t> lock_;
};

}  // namespace pullback
