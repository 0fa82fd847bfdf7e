#include <pullback/envs/box2d/bipedal_walker.h>
#include <pullback/envs/box2d/world.h>
#include <pullback/envs/frame.h>
#include <pullback/kernels/error.h>

namespace pullback {
namespace {

constexpr double kBedrock = -20;  // Below the view, even in a valley

void draw_ground(Frame& frame, const walker::Course& course) {
  using walker::Course;
  std::vector<Point> outline{{(Course::kPosts - 1) * Course::kSpacing, kBedrock}, {0, kBedrock}};
  for (int post = 0; post < Course::kPosts; ++post)
    outline.push_back({post * Course::kSpacing, course.heights[post]});
  frame.polygon(std::move(outline), Ink::scenery);
}

void draw_ground(Frame& frame, const walker::StumpCourse& course) {
  constexpr double kLevel = walker::Course::kLevel;
  frame.rectangle({0, kBedrock}, {course.posts.back(), kLevel}, Ink::scenery);
  for (const auto& [left, height] : course.stumps)
    frame.rectangle({left, kLevel}, {left + walker::StumpCourse::kWidth, kLevel + height}, Ink::solid);
}

/// On smooth ground, only these show that the walker moves.
void draw_markers(Frame& frame) {
  using walker::Course;
  for (int post = 10; post < Course::kPosts; post += 10) {
    const double x = post * Course::kSpacing;
    frame.line({{x, kBedrock}, {x, -kBedrock}}, 0, x < Course::kFinish ? Ink::scenery : Ink::goal);
  }
}

void draw_body(Frame& frame, const b2Body& body, Ink ink) {
  const auto& shape = *static_cast<const b2PolygonShape*>(body.GetFixtureList()->GetShape());
  std::vector<Point> corners;
  for (int i = 0; i < shape.m_count; ++i) {
    const b2Vec2 corner = body.GetWorldPoint(shape.m_vertices[i]);
    corners.push_back({corner.x, corner.y});
  }
  frame.polygon(std::move(corners), ink);
}

}  // namespace

void BipedalWalker::draw(Frame& frame) const {
  if (!world_) fail("BipedalWalker::draw: there is no episode before the first reset");
  const b2Vec2 hull = world_->hull().GetPosition();
  frame.centre = {hull.x + 1.5, (hull.y + walker::Course::kLevel) / 2 + 0.5};
  frame.width = 10;
  frame.height = 7;
  frame.seconds = walker::World::kTimeStep;
  draw_markers(frame);
  std::visit([&](const auto& course) { draw_ground(frame, course); }, course_);
  const auto& [far, near] = world_->legs();
  for (const b2Body* body : {far.thigh, far.shin}) draw_body(frame, *body, Ink::agent_shade);
  for (const b2Body* body : {near.thigh, near.shin, &world_->hull()}) draw_body(frame, *body, Ink::agent);
}

}  // namespace pullback
