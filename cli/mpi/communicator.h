#pragma once

#include <climits>

#include <mpi.h>

#include <pullback/engine/ranks.h>
#include <pullback/kernels/error.h>

// This is all in a header because MPI's implementations share no binary interface: a program compiles it
// against its own, and no library of pullback's links one.
namespace pullback {
namespace detail {

class MpiTransport final : public Transport {
 public:
  MpiTransport(MPI_Comm communicator, bool owns_it) : communicator_(communicator), owns_it_(owns_it) {
    check(MPI_Comm_rank(communicator_, &rank_));
    check(MPI_Comm_size(communicator_, &size_));
  }
  MpiTransport(const MpiTransport&) = delete;
  MpiTransport& operator=(const MpiTransport&) = delete;
  ~MpiTransport() override {
    int has_ended = 0;
    if (owns_it_ && MPI_Finalized(&has_ended) == MPI_SUCCESS && has_ended == 0) MPI_Comm_free(&communicator_);
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  std::vector<std::string> all_gather(const std::string& message) override {
    const std::int64_t length = std::ssize(message);
    std::vector<std::int64_t> lengths(size_);
    check(MPI_Allgather(&length, 1, MPI_INT64_T, lengths.data(), 1, MPI_INT64_T, communicator_));
    std::vector<int> counts, starts;
    int total = 0;
    for (const std::int64_t each : lengths) {
      if (each > INT_MAX - total)
        fail(
            "the ranks have over 2 GB to exchange at once; use fewer tasks or environments, or smaller ones");
      starts.push_back(total);
      total += counts.emplace_back(static_cast<int>(each));
    }
    std::string joined;
    std::vector<std::string> all(size_);
    allocate_on_all(total, [&] {
      joined.resize(total);
      for (int from = 0; from < size_; ++from) all[from].reserve(counts[from]);
    });
    check(MPI_Allgatherv(message.data(), counts[rank_], MPI_BYTE, joined.data(), counts.data(), starts.data(),
                         MPI_BYTE, communicator_));
    for (int from = 0; from < size_; ++from) all[from].assign(joined, starts[from], counts[from]);
    return all;
  }

  std::unique_ptr<Transport> split(int group) override {
    MPI_Comm part = MPI_COMM_NULL;
    check(MPI_Comm_split(communicator_, group, rank_, &part));
    return std::make_unique<MpiTransport>(part, /*owns_it=*/true);
  }

 private:
  /// If one rank alone ran out of memory here, the others would wait for ever. Small exchanges are spared the
  /// cost of agreeing.
  void allocate_on_all(int bytes, const std::function<void()>& allocate) const {
    if (bytes < 1 << 20) return allocate();
    int is_short = 0;
    try {
      allocate();
    } catch (const std::bad_alloc&) {
      is_short = 1;
    }
    check(MPI_Allreduce(MPI_IN_PLACE, &is_short, 1, MPI_INT, MPI_MAX, communicator_));
    if (is_short != 0) fail("a rank is out of memory, in an exchange of ", bytes, " bytes");
  }

  /// By default MPI ends the job itself, but a host may have asked for errors to be returned.
  static void check(int status) {
    if (status == MPI_SUCCESS) return;
    std::string words(MPI_MAX_ERROR_STRING, '\0');
    int length = 0;
    MPI_Error_string(status, words.data(), &length);
    fail("MPI: ", words.substr(0, length));
  }

  MPI_Comm communicator_;
  bool owns_it_;
  int rank_ = 0, size_ = 1;
};

}  // namespace detail

/// The ranks of an intracommunicator, which must outlive their use. Only the thread that trains calls MPI, so
/// if that is the main one, `MPI_THREAD_FUNNELED` is enough.
inline Ranks mpi_ranks(MPI_Comm communicator) {
  return Ranks(std::make_unique<detail::MpiTransport>(communicator, /*owns_it=*/false));
}

}  // namespace pullback
