#pragma once

#include <memory>

#include <pullback/envs/box2d/stump_course.h>
#include <pullback/envs/environment.h>

namespace pullback {

namespace walker {
class World;
}

/// Gymnasium's BipedalWalker-v3: drive two hips and two knees to cross rough ground without falling. Box2D's
/// state cannot be saved, so a run that resumes plays its episodes in progress again.
class BipedalWalker {
 public:
  static constexpr const char* kName = "BipedalWalker-v3";

  BipedalWalker();
  BipedalWalker(BipedalWalker&&) noexcept;
  BipedalWalker& operator=(BipedalWalker&&) noexcept;
  ~BipedalWalker();

  static Spec spec();
  void reset(Rng& rng, Out observation) { start(walker::Course::sample(rng), observation); }
  Step step(In action, Rng&, Out observation);
  void draw(Frame& frame) const;

  /// Begins an episode on a chosen course.
  void start(const walker::AnyCourse& course, Out observation);

 private:
  void observe(Out observation) const;
  /// Each step earns the change in this.
  double progress() const;

  walker::AnyCourse course_;
  std::unique_ptr<walker::World> world_;
};

}  // namespace pullback
