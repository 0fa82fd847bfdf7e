#include <cerrno>

#include <pullback/engine/files/checksum.h>
#include <pullback/engine/files/files.h>
#include <pullback/kernels/error.h>

namespace pullback {
namespace {

/// Names the path in the system's complaint.
template <class Work>
auto writing(const std::filesystem::path& path, const Work& work) {
  try {
    return work();
  } catch (const std::system_error& error) {
    fail("cannot write ", path.string(), ": ", error.code().message());
  }
}

/// A new name is on the disk only once the folder that holds it is.
void sync_name(const std::filesystem::path& path) {
  writing(path, [&] { os::sync_folder(path.has_parent_path() ? path.parent_path() : "."); });
}

os::File open_for_writing(const std::filesystem::path& path) {
  refuse_special_file(path);
  return writing(path, [&] { return os::File(path); });
}

/// Gathers a stream's small writes, and passes large ones straight on.
class OutputBuffer final : public std::streambuf {
 public:
  explicit OutputBuffer(OutputFile& file) : file_(file) {}

  int sync() override {
    file_.append(pending_);
    pending_.clear();
    return 0;
  }

 private:
  std::streamsize xsputn(const char* bytes, std::streamsize count) override {
    constexpr std::streamsize kMostPending = 1 << 16;
    if (std::ssize(pending_) + count > kMostPending) sync();
    if (count > kMostPending) {
      append_sparsely({bytes, bytes + count});
    } else {
      pending_.append(bytes, count);
    }
    return count;
  }

  int_type overflow(int_type letter) override {
    if (const auto byte = static_cast<char>(letter); letter != traits_type::eof()) xsputn(&byte, 1);
    return traits_type::not_eof(letter);
  }

  void append_sparsely(std::string_view bytes) {
    std::string_view filled = bytes;
    while (filled.ends_with(blank_page())) filled.remove_suffix(blank_page().size());
    file_.append(filled);
    if (filled.size() < bytes.size()) file_.append_zeros(std::ssize(bytes) - std::ssize(filled));
  }

  OutputFile& file_;
  std::string pending_;
};

}  // namespace

std::ifstream open_file(const std::filesystem::path& path) {
  if (std::error_code unknown; is_directory(path, unknown))
    fail<InputError>("cannot read ", path.string(), ": it is a folder");
  std::ifstream in(path, std::ios::binary);
  if (!in) fail<InputError>("cannot read ", path.string(), ": ", std::generic_category().message(errno));
  return in;
}

void refuse_special_file(const std::filesystem::path& path) {
  std::error_code ignored;  // Opening the path will say what is wrong with it.
  if (is_other(path, ignored)) fail<InputError>(path.string(), " is not a regular file");
}

std::filesystem::path as_seen_from_here(const std::filesystem::path& path) {
  std::error_code no_working_directory;
  std::filesystem::path inside = path.lexically_relative(std::filesystem::current_path(no_working_directory));
  return inside.empty() || *inside.begin() == ".." ? path : inside;
}

bool create_folder(const std::filesystem::path& path) {
  std::error_code error;
  std::vector<std::filesystem::path> missing;
  for (auto part = path; part.has_relative_path() && !exists(part, error); part = part.parent_path())
    missing.push_back(part);
  const bool is_new = create_directories(path, error);
  if (error) fail("cannot make the folder ", path.string(), ": ", error.message());
  for (const std::filesystem::path& made : missing) sync_name(made);
  return is_new;
}

void move_into_place(const std::filesystem::path& from, const std::filesystem::path& to) {
  writing(to, [&] { os::rename(from, to); });
  sync_name(to);
}

void replace_file(const std::filesystem::path& path, const std::function<void(std::ostream&)>& write) {
  refuse_special_file(path);
  const std::filesystem::path partial = std::filesystem::path(path) += ".partial";
  std::error_code ignored;
  remove(partial, ignored);  // What a kill left, which may have become a link to something else
  try {
    OutputFile file(partial);
    OutputBuffer buffer(file);
    std::ostream out(&buffer);
    out.imbue(std::locale::classic());
    out.exceptions(std::ios::badbit);  // Lets the file's own errors through.
    write(out);
    buffer.sync();
    file.sync();
    move_into_place(partial, path);
  } catch (...) {
    remove(partial, ignored);
    throw;
  }
}

OutputFile::OutputFile(std::filesystem::path path, int64_t bytes)
    : path_(std::move(path)), file_(open_for_writing(path_)) {
  writing(path_, [&] {
    if (file_.size() != bytes) file_.resize(bytes);
  });
}

void OutputFile::append(std::string_view bytes) {
  writing(path_, [&] { file_.append(bytes); });
}

void OutputFile::append_zeros(int64_t count) {
  writing(path_, [&] { file_.resize(file_.size() + count); });
}

void OutputFile::sync() {
  writing(path_, [&] { file_.sync(); });
}

FolderLock::FolderLock(const std::filesystem::path& folder) {
  try {
    lock_ = os::lock_folder(folder);
  } catch (const std::system_error& error) {
    fail<InputError>("cannot open the folder ", folder.string(), ": ", error.code().message());
  }
  if (!lock_) fail<InputError>(folder.string(), " is locked: another process or thread is training in it");
}

}  // namespace pullback
