#pragma once

#include <pullback/engine/ranks.h>

// How the library divides work among ranks, and keeps them in agreement.
namespace pullback {

using detail::Traffic;

/// The items from `first` up to, but without, `end`.
struct Share {
  std::int64_t first = 0, end = 0;

  /// One of `parts` consecutive shares, whose sizes differ by at most 1.
  static Share of(std::int64_t items, std::int64_t part, std::int64_t parts) {
    return {items * part / parts, items * (part + 1) / parts};
  }
  std::int64_t size() const { return end - first; }
  bool contains(std::int64_t item) const { return item >= first && item < end; }
};

inline Share own_share(const Ranks& ranks, std::int64_t items) {
  return Share::of(items, ranks.rank(), ranks.size());
}

/// As `Ranks::gather`, for work that only rank 0 does.
std::string from_first(const Ranks& ranks, const std::function<std::string()>& work);

/// Throws `InputError`, with the first line that differs, unless all ranks give the same lines.
void require_same(const Ranks& ranks, const std::string& what, const std::string& lines);

/// The ranks in `members`, among which this one must be. They then exchange without the others.
Ranks subgroup(const Ranks& ranks, Share members);

struct PlaceOfRank {
  int index = 0, count = 0;
};
/// Where this rank stands among those on its machine that name the same resource.
PlaceOfRank place_among_users(const Ranks& ranks, const std::string& resource);

/// The traffic since the last call.
Traffic take_traffic(const Ranks& ranks);

}  // namespace pullback
