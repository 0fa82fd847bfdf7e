#include <algorithm>
#include <mutex>

#include <pullback/envs/box2d/world.h>

namespace pullback::walker {
namespace {

constexpr float metres(double pixels) { return static_cast<float>(pixels * kPixel); }

constexpr float kGravity = 10, kMotorTorque = 80;
constexpr float kLimbLength = metres(34), kThighWidth = metres(8), kShinWidth = 0.8F * kThighWidth;
constexpr float kHipDrop = metres(8);
constexpr Joint::Design kHip{.lowest = -0.8F, .highest = 1.1F, .top_speed = 4};
constexpr Joint::Design kKnee{.lowest = -1.6F, .highest = -0.1F, .top_speed = 6};

// Fewer would be faster, but a measurably different environment.
constexpr int kVelocityIterations = 180, kPositionIterations = 60;

struct Material {
  float density, friction;
};

constexpr Material kHullMaterial{5, 0.1F}, kLimbMaterial{1, 0.2F}, kGroundMaterial{0, 2.5F};

void attach(b2Body& body, const b2Shape& shape, Material material) {
  b2FixtureDef fixture;
  fixture.shape = &shape;
  fixture.density = material.density;
  fixture.friction = material.friction;
  if (body.GetType() == b2_dynamicBody) fixture.filter.groupIndex = -1;  // Parts pass through each other.
  body.CreateFixture(&fixture);
}

b2Body& add_body(b2World& physics, b2BodyType type, b2Vec2 position = {0, 0}, float angle = 0) {
  b2BodyDef body;
  body.type = type;
  body.position = position;
  body.angle = angle;
  return *physics.CreateBody(&body);
}

// One body with many edges steps faster than Gymnasium's body for each edge. The feet start on a post,
// touching two edges, and adding the edges backwards makes Box2D 2.4 solve those contacts in the order
// that 2.3 does.
template <class Top>
b2Body& add_edges(b2World& physics, int posts, Top top) {
  b2Body& ground = add_body(physics, b2_staticBody);
  for (int post = posts - 2; post >= 0; --post) {
    b2EdgeShape edge;
    edge.SetTwoSided(top(post), top(post + 1));
    attach(ground, edge, kGroundMaterial);
  }
  return ground;
}

b2Vec2 point_at(double x, double y) { return {static_cast<float>(x), static_cast<float>(y)}; }

void add_ground(b2World& physics, const Course& course) {
  add_edges(physics, Course::kPosts,
            [&](int post) { return point_at(post * Course::kSpacing, course.heights[post]); });
}

void add_ground(b2World& physics, const StumpCourse& course) {
  b2Body& ground = add_edges(physics, static_cast<int>(course.posts.size()),
                             [&](int post) { return point_at(course.posts[post], Course::kLevel); });
  for (const auto& [left, height] : course.stumps) {
    const b2Vec2 half = point_at(StumpCourse::kWidth / 2, height / 2);
    b2PolygonShape shape;
    shape.SetAsBox(half.x, half.y, point_at(left, Course::kLevel) + half, 0);
    attach(ground, shape, kGroundMaterial);
  }
}

b2Body& add_hull(b2World& physics, b2Vec2 position) {
  const b2Vec2 corners[] = {{metres(-30), metres(9)},
                            {metres(6), metres(9)},
                            {metres(34), metres(1)},
                            {metres(34), metres(-8)},
                            {metres(-30), metres(-8)}};
  b2PolygonShape shape;
  shape.Set(corners, std::size(corners));
  b2Body& hull = add_body(physics, b2_dynamicBody, position);
  attach(hull, shape, kHullMaterial);
  return hull;
}

b2Body& add_limb(b2World& physics, b2Vec2 centre, float angle, float width) {
  b2PolygonShape shape;
  shape.SetAsBox(width / 2, kLimbLength / 2);
  b2Body& limb = add_body(physics, b2_dynamicBody, centre, angle);
  attach(limb, shape, kLimbMaterial);
  return limb;
}

// As in Gymnasium, the leg starts too high for its hip, and the first step pulls it into place.
Leg add_leg(b2World& physics, b2Body& hull, float angle) {
  const auto centre = [&](float limbs_down) {
    return hull.GetPosition() + b2Vec2(0, kHipDrop - limbs_down * kLimbLength);
  };
  b2Body& thigh = add_limb(physics, centre(0.5F), angle, kThighWidth);
  b2Body& shin = add_limb(physics, centre(1.5F), angle, kShinWidth);
  return {Joint(hull, kHipDrop, thigh, kHip), Joint(thigh, kLimbLength / 2, shin, kKnee), &thigh, &shin};
}

// Box2D fills a global table at the process's first contact, with no lock. Its only other shared writes are
// to profiling counters (b2_gjkCalls, b2_toiCalls and the like), on which no result depends.
void make_first_contact() {
  b2World physics({0, 0});
  add_hull(physics, {0, 0});
  b2CircleShape obstacle;
  obstacle.m_radius = 1;
  attach(add_body(physics, b2_staticBody), obstacle, kGroundMaterial);
  physics.Step(World::kTimeStep, 1, 1);
}

bool involves(const b2Contact& contact, const b2Body* body) {
  return contact.GetFixtureA()->GetBody() == body || contact.GetFixtureB()->GetBody() == body;
}

}  // namespace

Joint::Joint(b2Body& above, float drop, b2Body& below, const Design& design) : design_(design) {
  b2RevoluteJointDef hinge;
  hinge.bodyA = &above;
  hinge.bodyB = &below;
  hinge.localAnchorA = {0, -drop};
  hinge.localAnchorB = {0, kLimbLength / 2};
  hinge.referenceAngle = below.GetAngle() - above.GetAngle();  // Box2D's Python binding does this unasked.
  hinge.enableMotor = true;
  hinge_ = static_cast<b2RevoluteJoint*>(above.GetWorld()->CreateJoint(&hinge));
}

void Joint::drive(float effort) {
  hinge_->SetMotorSpeed(std::copysign(design_.top_speed, effort));
  hinge_->SetMaxMotorTorque(kMotorTorque * std::min(std::fabs(effort), 1.0F));
  limit_only_at_a_bound();
}

// Box2D 2.4 brakes a joint before it reaches a bound. Gymnasium runs on 2.3, which acts only once it is
// there, so its joints overshoot. Policies come to rely on that.
void Joint::limit_only_at_a_bound() {
  constexpr float kFar = 100;
  const bool is_low = angle() <= design_.lowest, is_high = angle() >= design_.highest;
  hinge_->EnableLimit(is_low || is_high);
  hinge_->SetLimits(is_low ? design_.lowest : -kFar, is_high ? design_.highest : kFar);
}

World::World(const AnyCourse& course) : physics_({0, -kGravity}) {
  static std::once_flag first_use;
  std::call_once(first_use, make_first_contact);

  physics_.SetAllowSleeping(false);  // Gymnasium wakes every body at every step.
  physics_.SetContactListener(this);
  std::visit([&](const auto& kind) { add_ground(physics_, kind); }, course);
  hull_ = &add_hull(
      physics_, {static_cast<float>(Course::kStart), static_cast<float>(Course::kLevel + 2 * kLimbLength)});
  hull_->ApplyForceToCenter({std::visit([](const auto& kind) { return kind.push; }, course), 0}, true);
  legs_ = {add_leg(physics_, *hull_, -0.05F), add_leg(physics_, *hull_, 0.05F)};
}

void World::advance(In efforts) {
  int64_t next = 0;
  for (Leg& leg : legs_) {
    leg.hip.drive(efforts[next++]);
    leg.knee.drive(efforts[next++]);
  }
  physics_.Step(kTimeStep, kVelocityIterations, kPositionIterations);
}

void World::BeginContact(b2Contact* contact) {
  has_fallen_ |= involves(*contact, hull_);
  for (Leg& leg : legs_) leg.is_grounded |= involves(*contact, leg.shin);
}

// As in Gymnasium, a shin that leaves one edge counts as lifted even while it touches the next.
void World::EndContact(b2Contact* contact) {
  for (Leg& leg : legs_) leg.is_grounded &= !involves(*contact, leg.shin);
}

}  // namespace pullback::walker
