#include <cerrno>

#include <pullback/engine/error.h>
#include <pullback/engine/files.h>

namespace pullback {
namespace {

std::string last_error() { return std::generic_category().message(errno); }

}  // namespace

std::ifstream open_file(const std::filesystem::path& path) {
  std::ifstream in(path, std::ios::binary);
  if (!in) fail<InputError>("cannot read ", path.string(), ": ", last_error());
  if (is_directory(path)) fail<InputError>("cannot read ", path.string(), ": it is a folder");
  return in;
}

void refuse_special_file(const std::filesystem::path& path) {
  std::error_code ignored;  // Opening the path will say what is wrong with it.
  if (is_other(path, ignored)) fail<InputError>(path.string(), " is not a regular file");
}

bool create_folder(const std::filesystem::path& path) {
  std::error_code error;
  const bool is_new = create_directories(path, error);
  if (error) fail("cannot make the folder ", path.string(), ": ", error.message());
  return is_new;
}

void replace_file(const std::filesystem::path& path, const std::function<void(std::ostream&)>& write) {
  refuse_special_file(path);
  const std::filesystem::path partial = path.string() + ".partial";
  std::error_code error;
  try {
    std::ofstream out(partial, std::ios::binary);
    out.imbue(std::locale::classic());
    flush_file(out, path);
    write(out);
    flush_file(out, path);
    out.close();
    rename(partial, path, error);
    if (error) fail("cannot write ", path.string(), ": ", error.message());
  } catch (...) {
    remove(partial, error);
    throw;
  }
}

void flush_file(std::ostream& out, const std::filesystem::path& path) {
  if (!out.flush()) fail("cannot write ", path.string(), ": ", last_error());
}

}  // namespace pullback
