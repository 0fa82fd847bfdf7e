#include <cerrno>

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <pullback/engine/files/checksum.h>
#include <pullback/engine/files/files.h>
#include <pullback/kernels/error.h>

namespace pullback {
namespace {

std::string error_text(int number) { return std::generic_category().message(number); }

[[noreturn]] void refuse_write(const std::filesystem::path& path, int number) {
  fail("cannot write ", path.string(), ": ", error_text(number));
}

/// Returns 0 or the error. Some file systems cannot sync, and then there is no more to be done.
int sync_descriptor(int descriptor) {
  while (fsync(descriptor) != 0) {
    if (errno != EINTR) return errno == EINVAL || errno == ENOTSUP ? 0 : errno;
  }
  return 0;
}

/// A new name is on the disk only once the folder that holds it is.
void sync_name(const std::filesystem::path& path) {
  const int folder = open(path.has_parent_path() ? path.parent_path().c_str() : ".", O_RDONLY | O_CLOEXEC);
  if (folder < 0 && errno == EACCES) return;  // A folder may allow writing but not reading.
  if (folder < 0) refuse_write(path, errno);
  const int error = sync_descriptor(folder);
  close(folder);
  if (error != 0) refuse_write(path, error);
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
  std::ifstream in(path, std::ios::binary);
  if (!in) fail<InputError>("cannot read ", path.string(), ": ", error_text(errno));
  if (is_directory(path)) fail<InputError>("cannot read ", path.string(), ": it is a folder");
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
  if (std::rename(from.c_str(), to.c_str()) != 0) refuse_write(to, errno);
  sync_name(to);
}

void replace_file(const std::filesystem::path& path, const std::function<void(std::ostream&)>& write) {
  refuse_special_file(path);
  const std::filesystem::path partial = path.string() + ".partial";
  unlink(partial.c_str());  // What a kill left, which may have become a link to something else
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
    unlink(partial.c_str());
    throw;
  }
}

OutputFile::OutputFile(std::filesystem::path path, int64_t bytes) : path_(std::move(path)) {
  constexpr mode_t kAsUmaskAllows = 0666;
  refuse_special_file(path_);
  descriptor_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, kAsUmaskAllows);
  if (descriptor_ < 0) refuse_write(path_, errno);
  if (lseek(descriptor_, 0, SEEK_END) == bytes || ftruncate(descriptor_, bytes) == 0) return;
  const int error = errno;
  close(descriptor_);
  refuse_write(path_, error);
}

OutputFile::~OutputFile() { close(descriptor_); }

void OutputFile::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) refuse_write(path_, errno);
    if (written > 0) bytes.remove_prefix(written);
  }
}

void OutputFile::append_zeros(int64_t count) {
  if (ftruncate(descriptor_, lseek(descriptor_, 0, SEEK_END) + count) != 0) refuse_write(path_, errno);
}

void OutputFile::sync() {
  if (const int error = sync_descriptor(descriptor_)) refuse_write(path_, error);
}

FolderLock::FolderLock(const std::filesystem::path& folder)
    : descriptor_(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  if (descriptor_ < 0) fail<InputError>("cannot open the folder ", folder.string(), ": ", error_text(errno));
  // Any other error means a file system without locks, which is no reason not to train.
  if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return;
  close(descriptor_);
  fail<InputError>(folder.string(), " is locked: another process or thread is training in it");
}

FolderLock::~FolderLock() {
  flock(descriptor_, LOCK_UN);  // Closing alone would leave it with any child that was forked meanwhile.
  close(descriptor_);
}

}  // namespace pullback
