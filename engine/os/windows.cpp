#include <algorithm>
#include <array>
#include <charconv>

#undef NOMINMAX
#define NOMINMAX
#include <windows.h>

#include <pullback/engine/os/os.h>

namespace pullback::os {
namespace {

constexpr DWORD kShared = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

[[noreturn]] void refuse(DWORD error = GetLastError()) {
  throw std::system_error(static_cast<int>(error), std::system_category());
}

void require(BOOL succeeded) {
  if (succeeded == FALSE) refuse();
}

HANDLE native(intptr_t handle) { return reinterpret_cast<HANDLE>(handle); }

HANDLE open(const std::filesystem::path& path, DWORD access, DWORD disposition, DWORD flags) {
  HANDLE opened = CreateFileW(path.c_str(), access, kShared, nullptr, disposition, flags, nullptr);
  if (opened == INVALID_HANDLE_VALUE) refuse();
  return opened;
}

void seek(intptr_t file, int64_t offset, DWORD origin) {
  LARGE_INTEGER distance;
  distance.QuadPart = offset;
  require(SetFilePointerEx(native(file), distance, nullptr, origin));
}

}  // namespace

std::string host_name() {
  std::array<char, 256> name{};
  DWORD size = name.size();
  GetComputerNameA(name.data(), &size);
  return name.data();
}

std::string allowed_cores() {
  DWORD_PTR allowed = 0, all = 0;
  // A mask covers only one group of 64, so a process that may use them all may have more.
  if (GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all) == FALSE || allowed == all) return {};
  std::string cores;
  for (; allowed != 0; allowed >>= 1) cores += (allowed & 1) != 0 ? '1' : '0';
  return cores;
}

double memory_bytes() {
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  require(GlobalMemoryStatusEx(&status));
  return static_cast<double>(status.ullTotalPhys);
}

int64_t process_id() { return GetCurrentProcessId(); }

bool has_terminal() {
  HANDLE errors = GetStdHandle(STD_ERROR_HANDLE);
  DWORD mode = 0;
  return GetConsoleMode(errors, &mode) != FALSE &&
         SetConsoleMode(errors, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) != FALSE;
}

std::optional<double> parse_double(const std::string& digits) {
  double value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  return error == std::errc() && end == digits.data() + digits.size() ? std::optional(value) : std::nullopt;
}

bool is_address(uint64_t word) {
  // Counters lie below, as do the heaps of programs that forgo address randomisation.
  constexpr uint64_t kLowest = uint64_t{1} << 32;
  MEMORY_BASIC_INFORMATION region;
  return word >= kLowest && VirtualQuery(reinterpret_cast<void*>(word), &region, sizeof region) != 0 &&
         region.State == MEM_COMMIT;
}

void prefer_huge_pages(void*, size_t) {}

bool discard_pages(void*, size_t) { return false; }

File::File(const std::filesystem::path& path)
    : handle_(reinterpret_cast<intptr_t>(open(path, GENERIC_WRITE, OPEN_ALWAYS, FILE_ATTRIBUTE_NORMAL))) {}

File::~File() { CloseHandle(native(handle_)); }

int64_t File::size() const {
  LARGE_INTEGER bytes;
  require(GetFileSizeEx(native(handle_), &bytes));
  return bytes.QuadPart;
}

void File::resize(int64_t bytes) {
  seek(handle_, bytes, FILE_BEGIN);
  require(SetEndOfFile(native(handle_)));
}

void File::append(std::string_view bytes) {
  constexpr size_t kMostAtOnce = size_t{1} << 30;
  seek(handle_, 0, FILE_END);
  for (DWORD written = 0; !bytes.empty(); bytes.remove_prefix(written)) {
    const auto count = static_cast<DWORD>(std::min(bytes.size(), kMostAtOnce));
    require(WriteFile(native(handle_), bytes.data(), count, &written, nullptr));
  }
}

void File::sync() { require(FlushFileBuffers(native(handle_))); }

void rename(const std::filesystem::path& from, const std::filesystem::path& to) {
  // Whatever has the old file open keeps it in place, and virus scanners open every file for a moment.
  constexpr DWORD kLongestPause = 4096;  // In milliseconds
  for (DWORD pause = 1;
       MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH) == FALSE;
       pause *= 2) {
    const DWORD error = GetLastError();
    if ((error != ERROR_ACCESS_DENIED && error != ERROR_SHARING_VIOLATION) || pause > kLongestPause)
      refuse(error);
    Sleep(pause);
  }
}

void sync_folder(const std::filesystem::path&) {}  // `rename` writes through.

// A folder cannot be locked, but only one process can make an event that is named after it.
std::optional<intptr_t> lock_folder(const std::filesystem::path& folder) {
  HANDLE opened = open(folder, 0, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS);
  BY_HANDLE_FILE_INFORMATION identity{};
  const DWORD unknown = GetFileInformationByHandle(opened, &identity) == FALSE ? GetLastError() : 0;
  CloseHandle(opened);
  if (unknown != 0) refuse(unknown);

  std::string name = "Global\\pullback";
  for (const DWORD part : {identity.dwVolumeSerialNumber, identity.nFileIndexHigh, identity.nFileIndexLow})
    name += '-' + std::to_string(part);
  HANDLE event = CreateEventA(nullptr, FALSE, FALSE, name.c_str());
  const DWORD error = GetLastError();
  if (event == nullptr && error != ERROR_ACCESS_DENIED) refuse(error);  // Denied is another user's.
  if (event == nullptr) return std::nullopt;
  if (error != ERROR_ALREADY_EXISTS) return reinterpret_cast<intptr_t>(event);
  CloseHandle(event);
  return std::nullopt;
}

void unlock(intptr_t lock) { CloseHandle(native(lock)); }

}  // namespace pullback::os
