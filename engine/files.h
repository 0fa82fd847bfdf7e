#pragma once

#include <filesystem>
#include <fstream>
#include <functional>

namespace pullback {

/// Throws `InputError`, with the path and the cause, unless it is a file that can be read.
std::ifstream open_file(const std::filesystem::path& path);

/// Throws `InputError` if the path is a pipe, a socket or a device.
void refuse_special_file(const std::filesystem::path& path);

/// Makes the folder and its parents, and returns false if it was there already.
bool create_folder(const std::filesystem::path& path);

/// Has `write` fill a temporary file, which then takes the place of `path` in one step.
void replace_file(const std::filesystem::path& path, const std::function<void(std::ostream&)>& write);

/// Throws, with the path and the cause, if anything written to the stream could not be stored.
void flush_file(std::ostream& out, const std::filesystem::path& path);

}  // namespace pullback
