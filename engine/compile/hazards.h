#pragma once

#include <map>

#include <pullback/engine/compile/program.h>

namespace pullback::compiler {

/// Remembers which tasks last wrote and read each byte of a finished program's memory.
class Hazards {
 public:
  explicit Hazards(const Program& program) : program_(program) {}

  /// The tasks that wrote what the step reads.
  std::vector<int> sources(const Step& step);
  /// The tasks that wrote or read what it overwrites.
  std::vector<int> occupants(const Step& step);
  /// Notes a step's independent parts, and the task of each. Their outputs may interleave.
  void add(std::span<const Step> parts, std::span<const int> tasks);

 private:
  /// Which memory, and the offset in it.
  using Place = std::tuple<Home, int64_t, int64_t>;
  struct Users {
    std::vector<int> writers, readers;
  };
  using Stretches = std::map<Place, Users>;  ///< Each holds up to the next.

  /// Not a `subrange`, which Clang 14 cannot compile.
  struct Range {
    Stretches::iterator first{}, last{};
    auto begin() const { return first; }
    auto end() const { return last; }
  };

  Range stretches(const Step& step, size_t argument);

  const Program& program_;
  Stretches stretches_{{{}, {}}};
};

}  // namespace pullback::compiler
