// What the classic environments look like. Their headers hold only what a GPU runs too.
#include <pullback/envs/classic/acrobot.h>
#include <pullback/envs/classic/cart_pole.h>
#include <pullback/envs/classic/mountain_car.h>
#include <pullback/envs/classic/navigation.h>
#include <pullback/envs/classic/pendulum.h>
#include <pullback/envs/classic/point_mass.h>
#include <pullback/envs/frame.h>

namespace pullback {
namespace {

/// The far end of a rod that leans clockwise from upright by `angle`.
Point end_of_rod(Point start, double angle, double length) {
  return {start.x + length * std::sin(angle), start.y + length * std::cos(angle)};
}

Point on_mountain(double x) { return {x, 0.3 * std::sin(3 * x)}; }

}  // namespace

void Acrobot::draw(Frame& frame) const {
  frame.width = frame.height = 4.4;
  frame.seconds = kTimeStep / 3;
  const Point elbow = end_of_rod({}, kPi - state_.shoulder, 1);
  const Point tip = end_of_rod(elbow, kPi - state_.shoulder - state_.elbow, 1);
  frame.line({{-2.2, 1}, {2.2, 1}}, 0, Ink::goal);
  frame.line({{}, elbow}, 0.18, Ink::agent_shade);
  frame.line({elbow, tip}, 0.18);
  frame.circle({}, 0.05, Ink::solid);
  frame.circle(elbow, 0.05, Ink::solid);
}

void CartPole::draw(Frame& frame) const {
  frame.centre = {0, 0.5};
  frame.width = 2 * kMaxPosition + 0.6;
  frame.height = 2;
  frame.seconds = kTimeStep;
  frame.rectangle({-kMaxPosition, -0.2}, {kMaxPosition, -0.14}, Ink::scenery);
  frame.rectangle({position - 0.25, -0.14}, {position + 0.25, 0.1}, Ink::agent_shade);
  frame.line({{position, 0}, end_of_rod({position, 0}, angle, 2 * kHalfLength)}, 0.08);
  frame.circle({position, 0}, 0.025, Ink::solid);
}

void MountainCarContinuous::draw(Frame& frame) const {
  constexpr int kPieces = 60;
  constexpr double kWheel = 0.045;
  frame.centre = {(kLeftWall + kRightEnd) / 2, 0.05};
  frame.width = kRightEnd - kLeftWall + 0.2;
  frame.height = 0.95;
  frame.seconds = 1.0 / 30;
  std::vector<Point> mountain{{kRightEnd, -0.4}, {kLeftWall, -0.4}};
  for (int i = 0; i <= kPieces; ++i)
    mountain.push_back(on_mountain(kLeftWall + double{kRightEnd - kLeftWall} * i / kPieces));
  frame.polygon(std::move(mountain), Ink::scenery);
  const Point foot = on_mountain(kGoal), top{foot.x, foot.y + 0.18};
  frame.line({foot, top}, 0, Ink::solid);
  frame.polygon({top, {top.x + 0.09, top.y - 0.03}, {top.x, top.y - 0.06}}, Ink::goal);
  const double slope = std::atan(0.9 * std::cos(3 * double{position}));
  frame.circle(end_of_rod(on_mountain(position), -slope, kWheel), kWheel);
}

void Navigation2D::draw(Frame& frame) const {
  frame.width = frame.height = 1.3;
  frame.seconds = 0.1;
  frame.traced = Point{position_[0], position_[1]};
  frame.rectangle({-0.5, -0.5}, {0.5, 0.5}, Ink::scenery);
  frame.circle({}, 0.012, Ink::solid);
  frame.circle({goal_[0], goal_[1]}, 0.045, Ink::goal);
  frame.circle(*frame.traced, 0.025);
}

void Pendulum::draw(Frame& frame) const {
  frame.width = frame.height = 2.5;
  frame.seconds = kTimeStep;
  frame.circle({}, 1.15, Ink::scenery);
  frame.line({{}, {0, 1.15}}, 0, Ink::goal);
  frame.line({{}, end_of_rod({}, -angle_, 1)}, 0.16);
  frame.circle({}, 0.04, Ink::solid);
}

template <int kTaskSize>
void PointMass<kTaskSize>::draw(Frame& frame) const {
  frame.width = frame.height = 2 * kBorder + 0.4;
  frame.seconds = kSubSteps * kTimeStep / 2;
  frame.traced = Point{x_.position, y_.position};
  frame.rectangle({-kBorder, -kBorder}, {kBorder, kBorder}, Ink::scenery);
  for (const double side : {-1, 1}) {
    const double post = detail::clamp(gate_ + side * width_ / 2, -kBorder, kBorder);
    frame.rectangle({post, -0.06}, {side * kBorder, 0.06}, Ink::solid);
  }
  frame.circle({0, -kStart}, 0.28, Ink::goal);
  frame.circle(*frame.traced, 0.15);
}

template void PointMass<2>::draw(Frame&) const;
template void PointMass<3>::draw(Frame&) const;

}  // namespace pullback
