#include <algorithm>
#include <numbers>

#include <pullback/envs/box2d/bipedal_walker.h>
#include <pullback/envs/box2d/offer.h>
#include <pullback/envs/box2d/stump_tracks.h>
#include <pullback/envs/box2d/world.h>
#include <pullback/walker/walker.h>

namespace pullback {
namespace {

using walker::Course;
using walker::kPixel;
using walker::World;

constexpr int kMotors = 4, kRays = 10;
constexpr double kRayLength = 160 * kPixel, kRaySpread = 0.15;  // The first ray points straight down.
constexpr double kRewardPerMetre = 130 * kPixel, kTiltCost = 5, kEffortCost = 0.028, kFallReward = -100;

}  // namespace

BipedalWalker::BipedalWalker() = default;
BipedalWalker::BipedalWalker(BipedalWalker&&) noexcept = default;
BipedalWalker& BipedalWalker::operator=(BipedalWalker&&) noexcept = default;
BipedalWalker::~BipedalWalker() = default;

Spec BipedalWalker::spec() {
  constexpr float kPi = std::numbers::pi_v<float>;
  std::vector<float> low{-kPi, -5, -5, -5}, high{kPi, 5, 5, 5};
  for (int leg = 0; leg < 2; ++leg) {
    low.insert(low.end(), {-kPi, -5, -kPi, -5, 0});
    high.insert(high.end(), {kPi, 5, kPi, 5, 5});
  }
  low.insert(low.end(), kRays, -1);
  high.insert(high.end(), kRays, 1);
  return {.observation = Box(low, high),
          .action = Box(kMotors, -1, 1),
          .max_steps = 1600,
          .resume = Resume::replay,
          .heap_bytes = 200'000};
}

void BipedalWalker::start(const walker::AnyCourse& course, Out observation) {
  constexpr float kLimp[kMotors] = {};
  course_ = course;
  world_ = std::make_unique<World>(course);  // A used one would order its contacts by its past.
  world_->advance({kLimp, kMotors});
  observe(observation);
}

Step BipedalWalker::step(In action, Rng&, Out observation) {
  if (!world_) fail("BipedalWalker::step: there is no episode before the first reset");
  const double before = progress();
  world_->advance(action);
  observe(observation);

  const float x = world_->hull().GetPosition().x;
  if (world_->has_fallen() || x < 0) return {kFallReward, true};
  double reward = progress() - before;
  for (const float effort : action) reward -= kEffortCost * std::min(std::fabs(effort), 1.0F);
  return {reward, x > Course::kFinish};
}

double BipedalWalker::progress() const {
  const b2Body& hull = world_->hull();
  return kRewardPerMetre * hull.GetPosition().x - kTiltCost * std::fabs(hull.GetAngle());
}

void BipedalWalker::observe(Out observation) const {
  int64_t next = 0;
  const auto put = [&](auto... values) { ((observation[next++] = static_cast<float>(values)), ...); };
  const b2Body& hull = world_->hull();
  const b2Vec2 position = hull.GetPosition(), velocity = hull.GetLinearVelocity();
  // The scales are Gymnasium's, and bring each speed to about 1.
  put(hull.GetAngle(), 0.04 * hull.GetAngularVelocity(), 0.12 * velocity.x, 0.08 * velocity.y);
  for (const auto& [hip, knee, thigh, shin, is_grounded] : world_->legs())
    put(hip.angle(), hip.relative_speed(), knee.angle() + 1, knee.relative_speed(), is_grounded);
  for (int ray = 0; ray < kRays; ++ray) {
    const double angle = ray * kRaySpread;
    const double dx = kRayLength * std::sin(angle), dy = -kRayLength * std::cos(angle);
    put(std::visit([&](const auto& course) { return course.cast_ray(position.x, position.y, dx, dy); },
                   course_));
  }
}

void offer_walker() {
  register_walkers(environment([] { return BipedalWalker(); }).make_one,
                   environment([] { return StumpTracks(); }).make_one);
}

}  // namespace pullback
