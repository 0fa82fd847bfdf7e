#pragma once

#include <pullback/runs/run.h>

namespace pullback {

/// Does for runs what takes Python: it makes Gymnasium's environments, and gives them processes of their own.
/// This class itself serves a program without Python.
class Outside {
 public:
  /// What the user said of such environments.
  struct Flags {
    std::string environment{};  ///< That of a run which exists
    std::optional<int> workers{};
    int threads = 0;
    bool skips_video = false;
  } flags;

  virtual ~Outside() = default;

  /// That of a new run, whose environment need not be built in.
  virtual Config configure(const std::string& algorithm, const std::string& environment,
                           const std::filesystem::path& init) const;
  /// A run's config, with its environment. The one before may then be closed.
  virtual Config open(const std::filesystem::path& folder, bool resumes) const;
  /// Trains one of several runs, which may be called for on several threads at once.
  virtual Progress resume(const Config& config, const std::filesystem::path& folder,
                          const RunControl& control) const;
  /// Records an episode. With no file, it is for the report if that is possible, and any failure is returned.
  virtual std::string record(const std::filesystem::path& folder,
                             const std::filesystem::path& file = {}) const;
  /// Throws the library's own kind of error for the one being handled, if there is such a kind.
  virtual void translate_error() const {}
};

}  // namespace pullback
