#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <pullback/engine/device.h>

namespace pullback {

/// All that the library needs from MPI, or from whatever else joins processes.
class Transport {
 public:
  virtual ~Transport() = default;
  virtual int rank() const = 0;
  virtual int size() const = 0;
  /// Every rank's message, in the order of the ranks. Their lengths may differ.
  virtual std::vector<std::string> all_gather(const std::string& message) = 0;
  /// A transport among the ranks that name the same group, in their present order.
  virtual std::unique_ptr<Transport> split(int group) = 0;
};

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

/// What exchanges have cost one rank.
struct Traffic {
  std::int64_t exchanges = 0, bytes = 0;  ///< The bytes are of all ranks' messages, which each rank receives
  double working_seconds = 0;             ///< On its own share, before an exchange
  double waiting_seconds = 0;             ///< For slower ranks, and for the network

  void operator+=(const Traffic& more);
};

/// A cheap handle to the processes that train together, by default this one alone. Each holds the whole
/// learner, does a share of the slow work, and gathers the others' results, so their learners stay the same.
///
/// Every rank must make the same calls in the same order, from one thread at a time. That holds too for
/// whatever was given these ranks: environments, learners and `train`.
class Ranks {
 public:
  Ranks() = default;
  explicit Ranks(std::unique_ptr<Transport> transport);

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool is_first() const { return rank_ == 0; }
  Share share(std::int64_t items) const { return Share::of(items, rank_, size_); }

  /// What `work` returns on each rank. If it throws on any, this throws on all: a rank's own exception if it
  /// has one, and otherwise the kind and the words of the lowest rank's.
  std::vector<std::string> gather(const std::function<std::string()>& work) const;
  /// The same, for work that only rank 0 does.
  std::string from_first(const std::function<std::string()>& work) const;
  bool any(bool condition) const;
  /// Throws `InputError`, with the first line that differs, unless all ranks give the same lines.
  void require_same(const std::string& what, const std::string& lines) const;

  /// Runs `work`, which may exchange. If it throws on one rank, it throws on the others at their next
  /// exchange, so that none waits for ever. Calls may nest, and a failure lasts until the outermost ends.
  void together(const std::function<void()>& work) const;

  /// The ranks in `members`, among which this one must be. They then exchange without the others.
  Ranks split(Share members) const;

  struct Place {
    int index = 0, count = 0;
  };
  /// Where this rank stands among those on its machine that name the same resource.
  Place place_among_users(const std::string& resource) const;

  /// The traffic since the last call.
  Traffic take_traffic() const;

 private:
  class Channel;

  int rank_ = 0, size_ = 1;
  std::shared_ptr<Channel> channel_;  ///< Null when alone
};

/// As `Device::cuda`, but the ranks on a machine take its visible GPUs in turn. Call it before that.
Device own_gpu(const Ranks& ranks);

}  // namespace pullback
