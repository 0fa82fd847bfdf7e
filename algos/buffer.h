#pragma once

#include <functional>

#include <pullback/engine/named.h>
#include <pullback/envs/envs.h>

namespace pullback {

/// The latest experience of a batch of environments, as named fields that are written in place. Time is the
/// major axis: a step of all environments is so many neighbouring rows.
///
/// Every row has "observations", "rewards", "terminated", "truncated" and "next_observations". Images are
/// kept as bytes. If it has any, or overwrites, a wide next observation takes no room when it is the one that
/// the following step acted on.
class ExperienceBuffer {
 public:
  /// What a full buffer does. One that stops holds a whole number of steps.
  enum class WhenFull : std::uint8_t { stops, overwrites };

  /// `fields` are the others: examples of one step's, with a row for each environment.
  ExperienceBuffer(int64_t capacity, WhenFull when_full, const BatchSpec& spec, const Tensors& fields,
                   Device device);

  /// The two halves of one step of every environment. The first may be repeated, and the second counts the
  /// step.
  void write(const Tensor& observations, const Tensors& fields);
  void write(const Outcome& outcome);
  /// Forgets every row.
  void clear();

  int64_t capacity() const { return capacity_; }
  int64_t environments() const { return environments_; }
  /// An int64 that counts what has been written: steps if it stops, and rows if it overwrites.
  const Variable& position() const { return position_; }

  /// One field of every row, or of the rows at these int64 indices, whose shape it takes.
  Tensor all(std::string_view field) const;
  Tensor at(std::string_view field, const Tensor& rows) const;
  /// These two are for a buffer that stops. For each row before the last step's, whether it was truncated, or
  /// led neither to a termination nor to what the following step acted on.
  Tensor is_cut_short() const;
  /// Those rows, and the last step's that did not terminate. It reads the host's memory.
  std::vector<int64_t> rows_cut_short() const;

  /// All that a checkpoint needs.
  const Variables& state() const { return state_; }

 private:
  /// Some neighbouring elements of an observation, and where they are among those of their store.
  struct Stretch {
    bool is_image;
    int64_t first, size, stored;
  };

  Tensor next_rows() const;
  /// An observation is in the store "observations", "pixels" or both. These go there and back.
  Tensors split(const Tensor& observations) const;
  Tensor join(const std::function<Tensor(const std::string& store)>& read) const;
  Tensor next_at(const std::string& store, const Tensor& rows) const;
  void put(std::string_view field, const Tensor& values);
  void put_shared(const Tensors& next);

  int64_t capacity_, environments_;
  bool wraps_, shares_ = false;
  std::vector<Stretch> stretches_;
  std::vector<std::string> stores_;
  Variable position_;
  Variables state_;
};

}  // namespace pullback
