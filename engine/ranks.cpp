#include <algorithm>
#include <utility>

#include <pullback/engine/os/os.h>
#include <pullback/engine/ranks/cooperation.h>
#include <pullback/engine/support/stopwatch.h>
#include <pullback/kernels/error.h>

namespace pullback {
namespace {

/// The last byte of every message. All exchanges are of one form, so a rank that has failed can join
/// whichever the others come to next, and tell them.
enum class Mark : char { result, done, error, input_error, non_finite_error };

std::pair<Mark, std::string> words_for(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const InputError& error) {
    return {Mark::input_error, error.what()};
  } catch (const NonFiniteError& error) {
    return {Mark::non_finite_error, error.what()};
  } catch (const std::bad_alloc&) {
    return {Mark::error, "out of memory"};
  } catch (const std::exception& error) {
    return {Mark::error, error.what()};
  } catch (...) {
    return {Mark::error, "an exception of an unknown type"};
  }
}

[[noreturn]] void throw_remote(Mark mark, std::string words, int64_t rank) {
  // One that a group has already passed on names the rank where it began.
  if (words.find("on rank ") == std::string::npos) words = text("on rank ", rank, ": ", words);
  if (mark == Mark::input_error) throw InputError(words);
  if (mark == Mark::non_finite_error) throw NonFiniteError(words);
  throw Error(words);
}

std::string line_around(const std::string& lines, size_t at) {
  const size_t start = at == 0 ? 0 : lines.rfind('\n', at - 1) + 1;
  const std::string line = lines.substr(start, lines.find('\n', start) - start);
  return line.empty() ? "nothing" : '\'' + line + '\'';
}

}  // namespace

class detail::Channel {
 public:
  std::unique_ptr<Transport> transport;
  int64_t first_rank = 0;  ///< As it was numbered before any split, for messages
  Traffic traffic;

  std::vector<std::string> gather(const std::function<std::string()>& work) {
    const Stopwatch working;
    std::string message;
    const std::exception_ptr own = attempt([&] { message = work(); });
    traffic.working_seconds += working.seconds();
    return exchange(Mark::result, std::move(message), own);
  }

  void together(const std::function<void()>& work) {
    if (is_together_) return work();
    is_together_ = true;
    const std::exception_ptr own = attempt(work);
    is_together_ = false;
    if (const std::exception_ptr known = std::exchange(known_, nullptr))
      std::rethrow_exception(own ? own : known);
    exchange(Mark::done, {}, own);
  }

 private:
  static std::exception_ptr attempt(const std::function<void()>& work) {
    try {
      work();
      return nullptr;
    } catch (...) {
      return std::current_exception();
    }
  }

  std::vector<std::string> exchange(Mark mark, std::string message, const std::exception_ptr& own) {
    if (known_) std::rethrow_exception(known_);
    if (own) std::tie(mark, message) = words_for(own);
    message.push_back(static_cast<char>(mark));
    try {
      const Stopwatch waiting;
      std::vector<std::string> all = transport->all_gather(message);
      traffic += {.exchanges = 1, .waiting_seconds = waiting.seconds()};
      if (own) std::rethrow_exception(own);
      remove_marks(all);
      return all;
    } catch (...) {
      if (is_together_) known_ = std::current_exception();
      throw;
    }
  }

  void remove_marks(std::vector<std::string>& all) {
    std::vector<Mark> marks;
    for (std::string& message : all) {
      if (message.empty()) fail("a rank has sent something that is not pullback's");
      traffic.bytes += std::ssize(message);
      const Mark mark = marks.emplace_back(static_cast<Mark>(message.back()));
      message.pop_back();
      if (mark >= Mark::error) throw_remote(mark, message, first_rank + std::ssize(marks) - 1);
    }
    if (std::ranges::count(marks, marks[0]) < std::ssize(marks)) {
      fail("rank ", first_rank + (std::ranges::find(marks, Mark::done) - marks.begin()),
           " has finished while others go on; every rank must make the same calls");
    }
  }

  bool is_together_ = false;
  std::exception_ptr known_;  ///< A failure that every rank has heard of, after which none exchanges
};

void Traffic::operator+=(const Traffic& more) {
  exchanges += more.exchanges;
  bytes += more.bytes;
  working_seconds += more.working_seconds;
  waiting_seconds += more.waiting_seconds;
}

Ranks::Ranks(std::unique_ptr<Transport> transport) : rank_(transport->rank()), size_(transport->size()) {
  if (size_ == 1) return;
  channel_ = std::make_shared<detail::Channel>();
  channel_->transport = std::move(transport);
}

std::vector<std::string> Ranks::gather(const std::function<std::string()>& work) const {
  return channel_ ? channel_->gather(work) : std::vector{work()};
}

bool Ranks::any(bool condition) const {
  if (!channel_) return condition;
  return std::ranges::count(gather([&] { return condition ? "!" : ""; }), "!") > 0;
}

void Ranks::together(const std::function<void()>& work) const {
  channel_ ? channel_->together(work) : work();
}

std::string from_first(const Ranks& ranks, const std::function<std::string()>& work) {
  return ranks.gather([&] { return ranks.is_first() ? work() : std::string(); })[0];
}

void require_same(const Ranks& ranks, const std::string& what, const std::string& lines) {
  const std::vector<std::string> all = ranks.gather([&] { return lines + '\n'; });
  for (int other = 1; other < ranks.size(); ++other) {
    if (all[other] == all[0]) continue;
    const size_t at = std::ranges::mismatch(all[0], all[other]).in1 - all[0].begin();
    const int64_t first = ranks.channel()->first_rank;
    fail<InputError>("the ranks differ in ", what, ": rank ", first, " has ", line_around(all[0], at),
                     ", but rank ", first + other, " has ", line_around(all[other], at));
  }
}

Ranks subgroup(const Ranks& ranks, Share members) {
  // A rank that has failed could not join the transport's own split, so this must hear of it first.
  ranks.gather([&] {
    if (!members.contains(ranks.rank())) fail("subgroup: a rank must be among its own group's members");
    return std::string();
  });
  if (ranks.size() == 1) return {};
  Ranks group(ranks.channel()->transport->split(static_cast<int>(members.first)));
  if (group.size() > 1) group.channel()->first_rank = ranks.channel()->first_rank + members.first;
  return group;
}

PlaceOfRank place_among_users(const Ranks& ranks, const std::string& resource) {
  const std::vector<std::string> all = ranks.gather([&] { return text(os::host_name(), '\n', resource); });
  const auto own = all.begin() + ranks.rank();
  return {static_cast<int>(std::count(all.begin(), own, *own)),
          static_cast<int>(std::ranges::count(all, *own))};
}

Traffic take_traffic(const Ranks& ranks) {
  return ranks.size() > 1 ? std::exchange(ranks.channel()->traffic, {}) : Traffic();
}

}  // namespace pullback
