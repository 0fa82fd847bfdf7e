#include <algorithm>
#include <array>
#include <cerrno>
#include <clocale>
#include <cstdlib>
#include <fstream>

#include <fcntl.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

#include <pullback/engine/os/os.h>

namespace pullback::os {
namespace {

[[noreturn]] void refuse(int error = errno) { throw std::system_error(error, std::generic_category()); }

int descriptor(intptr_t handle) { return static_cast<int>(handle); }

/// Returns 0 or the error. Some file systems cannot sync, and then there is no more to be done.
int sync_descriptor(int descriptor) {
#ifdef __APPLE__
  if (fcntl(descriptor, F_FULLFSYNC) == 0) return 0;  // Its fsync stops at the drive's cache.
#endif
  while (fsync(descriptor) != 0) {
    if (errno != EINTR) return errno == EINVAL || errno == ENOTSUP ? 0 : errno;
  }
  return 0;
}

}  // namespace

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string allowed_cores() {
  std::string cores;
#ifdef __linux__
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    for (int core = 0; core < CPU_SETSIZE; ++core) cores += CPU_ISSET(core, &allowed) ? '1' : '0';
  }
#endif
  return cores;
}

double memory_bytes() {
  double limit = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  for (const char* file : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (double share = 0; std::ifstream(file) >> share) limit = std::min(limit, share);
  }
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit share{}; getrlimit(resource, &share) == 0)
      limit = std::min(limit, static_cast<double>(share.rlim_cur));
  }
  return limit;
}

int64_t process_id() { return getpid(); }

bool has_terminal() { return isatty(STDERR_FILENO) != 0; }

std::optional<double> parse_double(const std::string& digits) {
  static const auto classic = newlocale(LC_ALL_MASK, "C", nullptr);
  // It takes more than from_chars does.
  if (digits.empty() || digits[0] == '+' || digits.find_first_of("xX \t\n\v\f\r") != std::string::npos)
    return std::nullopt;
  char* end = nullptr;
  const double value = strtod_l(digits.c_str(), &end, classic);
  return end == digits.c_str() + digits.size() ? std::optional(value) : std::nullopt;
}

bool is_address(uint64_t word) {
  // Heaps, stacks and relocated programs lie between these. Counters lie below, and doubles above.
#ifdef __APPLE__
  constexpr uint64_t kLowest = uint64_t{1} << 32, kHighest = uint64_t{1} << 48;
#else
  constexpr uint64_t kLowest = uint64_t{1} << 45, kHighest = uint64_t{1} << 48;
#endif
  if (word < kLowest || word >= kHighest) return false;
  const auto page = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
  return msync(reinterpret_cast<void*>(word / page * page), 1, MS_ASYNC) == 0;  // NOLINT(*-int-to-ptr)
}

#ifdef __linux__
void prefer_huge_pages(void* start, size_t bytes) { madvise(start, bytes, MADV_HUGEPAGE); }
bool discard_pages(void* start, size_t bytes) { return madvise(start, bytes, MADV_DONTNEED) == 0; }
#else
void prefer_huge_pages(void*, size_t) {}
bool discard_pages(void*, size_t) { return false; }
#endif

File::File(const std::filesystem::path& path) {
  constexpr mode_t kAsUmaskAllows = 0666;
  handle_ = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, kAsUmaskAllows);
  if (handle_ < 0) refuse();
}

File::~File() { close(descriptor(handle_)); }

int64_t File::size() const { return lseek(descriptor(handle_), 0, SEEK_END); }

void File::resize(int64_t bytes) {
  if (ftruncate(descriptor(handle_), bytes) != 0) refuse();
}

void File::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor(handle_), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) refuse();
    if (written > 0) bytes.remove_prefix(written);
  }
}

void File::sync() {
  if (const int error = sync_descriptor(descriptor(handle_))) refuse(error);
}

void rename(const std::filesystem::path& from, const std::filesystem::path& to) {
  if (std::rename(from.c_str(), to.c_str()) != 0) refuse();
}

void sync_folder(const std::filesystem::path& folder) {
  const int opened = open(folder.c_str(), O_RDONLY | O_CLOEXEC);
  if (opened < 0 && errno == EACCES) return;  // A folder may allow writing but not reading.
  if (opened < 0) refuse();
  const int error = sync_descriptor(opened);
  close(opened);
  if (error != 0) refuse(error);
}

std::optional<intptr_t> lock_folder(const std::filesystem::path& folder) {
  const int opened = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (opened < 0) refuse();
  // Any other error means a file system without locks, which is no reason not to train.
  if (flock(opened, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return opened;
  close(opened);
  return std::nullopt;
}

void unlock(intptr_t lock) {
  flock(descriptor(lock), LOCK_UN);  // Closing alone would leave it with any child that was forked meanwhile.
  close(descriptor(lock));
}

}  // namespace pullback::os
