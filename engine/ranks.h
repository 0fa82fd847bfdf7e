#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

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

namespace detail {

class Channel;

/// What exchanges have cost one rank.
struct Traffic {
  std::int64_t exchanges = 0, bytes = 0;  ///< The bytes are of all ranks' messages, which each rank receives
  double working_seconds = 0;             ///< On its own share, before an exchange
  double waiting_seconds = 0;             ///< For slower ranks, and for the network

  void operator+=(const Traffic& more);
};

}  // namespace detail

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

  /// What `work` returns on each rank. If it throws on any, this throws on all: a rank's own exception if it
  /// has one, and otherwise the kind and the words of the lowest rank's.
  std::vector<std::string> gather(const std::function<std::string()>& work) const;
  /// Whether the condition holds on any rank.
  bool any(bool condition) const;

  /// Runs `work`, which may exchange. If it throws on one rank, it throws on the others at their next
  /// exchange, so that none waits for ever. Calls may nest, and a failure lasts until the outermost ends.
  void together(const std::function<void()>& work) const;

  /// The library's own. It is null when alone.
  detail::Channel* channel() const { return channel_.get(); }

 private:
  int rank_ = 0, size_ = 1;
  std::shared_ptr<detail::Channel> channel_;
};

}  // namespace pullback
