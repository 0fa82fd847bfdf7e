#pragma once

#include <box2d/box2d.h>

#include <pullback/envs/box2d/stump_course.h>
#include <pullback/envs/environment.h>

namespace pullback::walker {

/// A hip or a knee.
class Joint {
 public:
  struct Design {
    float lowest, highest, top_speed;
  };

  Joint() = default;
  /// Hangs `below` by its top from the point of `above` that is `drop` under its origin.
  Joint(b2Body& above, float drop, b2Body& below, const Design& design);

  /// Sets the motor for the next step. The sign gives its direction, and the size, up to 1, its torque.
  void drive(float effort);

  float angle() const { return hinge_->GetJointAngle(); }
  float relative_speed() const { return hinge_->GetJointSpeed() / design_.top_speed; }

 private:
  void limit_only_at_a_bound();

  b2RevoluteJoint* hinge_ = nullptr;
  Design design_{};
};

struct Leg {
  Joint hip, knee;
  const b2Body *thigh = nullptr, *shin = nullptr;
  bool is_grounded = false;
};

/// The walker's bodies and their ground, for one episode. Different worlds may step on different threads.
class World final : private b2ContactListener {
 public:
  static constexpr float kTimeStep = 1.0F / 50;

  explicit World(const AnyCourse& course);
  World(const World&) = delete;
  World& operator=(const World&) = delete;

  /// Takes the efforts of one leg's hip and knee, and then of the other's.
  void advance(In efforts);

  const b2Body& hull() const { return *hull_; }
  const std::array<Leg, 2>& legs() const { return legs_; }
  bool has_fallen() const { return has_fallen_; }

 private:
  void BeginContact(b2Contact* contact) override;
  void EndContact(b2Contact* contact) override;

  b2World physics_;
  b2Body* hull_ = nullptr;
  std::array<Leg, 2> legs_;
  bool has_fallen_ = false;
};

}  // namespace pullback::walker
