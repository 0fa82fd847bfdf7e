#pragma once

#include <pullback/algos/host_loop.h>
#include <pullback/algos/policy.h>
#include <pullback/c/api.h>

struct pullback_policy {
  pullback::Policy policy;
};

// Where exceptions become statuses.
namespace pullback::c {

/// Keeps the message for `pullback_last_error`, without allocating, and returns the status.
[[gnu::format(printf, 3, 4)]] pullback_status report(pullback_status status, const char* function,
                                                     const char* format, ...) noexcept;

/// A pointer that the caller gave, and its name in the header.
struct Needed {
  const void* pointer;
  const char* name;
};

/// The statuses for errors whose type does not say more.
struct Blame {
  pullback_status input = PULLBACK_BAD_ARGUMENT, other = PULLBACK_FAILED;
};
inline constexpr Blame kBlameFile{PULLBACK_BAD_FILE, PULLBACK_BAD_FILE};

/// Reports the exception that is being handled.
pullback_status report_exception(const char* function, Blame blame) noexcept;

/// Runs `work` unless a pointer is null. It may return a status of its own.
template <class Work>
pullback_status guarded(const char* function, std::initializer_list<Needed> needed, Work work,
                        Blame blame = {}) {
  for (const auto& [pointer, name] : needed) {
    if (pointer == nullptr) return report(PULLBACK_BAD_ARGUMENT, function, "%s is NULL", name);
  }
  try {
    if constexpr (std::is_void_v<decltype(work())>) {
      work();
      return PULLBACK_OK;
    } else {
      return work();
    }
  } catch (const std::exception&) {
    return report_exception(function, blame);
  }
}

/// For the place of a handle that is to be created, which holds NULL unless that succeeds.
template <class Handle>
Needed cleared(Handle** place, const char* name) {
  if (place != nullptr) *place = nullptr;
  return {place, name};
}

/// A span that is safe to make from a length that has yet to be checked.
template <class T>
std::span<T> claimed(T* data, size_t length) {
  constexpr size_t kLongest = PTRDIFF_MAX / 4 / sizeof(T);
  if (length > kLongest) fail<InputError>("no array has ", length, " elements");
  return {data, length};
}

}  // namespace pullback::c
