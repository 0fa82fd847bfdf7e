#pragma once

#include <algorithm>
#include <barrier>
#include <thread>

#include <pullback/engine/ranks.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {

/// Joins threads as MPI joins processes.
class ThreadTransport final : public Transport {
 public:
  struct Room {
    explicit Room(int size) : meeting(size), messages(size), rooms(size) {}

    std::barrier<> meeting;
    std::vector<std::string> messages;
    std::vector<std::shared_ptr<Room>> rooms;  ///< Of new groups, at their first ranks
  };

  ThreadTransport(std::shared_ptr<Room> room, int rank) : room_(std::move(room)), rank_(rank) {}

  int rank() const override { return rank_; }
  int size() const override { return static_cast<int>(room_->messages.size()); }

  std::vector<std::string> all_gather(const std::string& message) override {
    room_->messages[rank_] = message;
    room_->meeting.arrive_and_wait();
    std::vector<std::string> all = room_->messages;
    room_->meeting.arrive_and_wait();
    return all;
  }

  std::unique_ptr<Transport> split(int group) override {
    const std::vector<std::string> groups = all_gather(text(group));
    const auto first = std::ranges::find(groups, groups[rank_]) - groups.begin();
    if (first == rank_)
      room_->rooms[first] = std::make_shared<Room>(std::ranges::count(groups, groups[rank_]));
    room_->meeting.arrive_and_wait();
    return std::make_unique<ThreadTransport>(
        room_->rooms[first], std::count(groups.begin(), groups.begin() + rank_, groups[rank_]));
  }

 private:
  std::shared_ptr<Room> room_;
  int rank_;
};

/// Calls `f` on each of so many ranks. An exception that leaves it fails the test.
inline void on_ranks(int count, const std::function<void(const Ranks&)>& f) {
  const auto room = std::make_shared<ThreadTransport::Room>(count);
  std::vector<std::jthread> threads(count);
  for (int rank = 0; rank < count; ++rank) {
    threads[rank] = std::jthread([&, rank] {
      const Ranks ranks(std::make_unique<ThreadTransport>(room, rank));
      try {
        f(ranks);
      } catch (const std::exception& error) {
        ADD_FAILURE() << "rank " << rank << " of " << count << " threw: " << error.what();
      }
    });
  }
}

}  // namespace pullback::test
