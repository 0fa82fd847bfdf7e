#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace pullback {

/// In any unit that the environment likes, with y pointing up.
struct Point {
  double x = 0, y = 0;
};

/// What a shape stands for. The report chooses colours that suit a light or a dark page.
enum class Ink : std::uint8_t { agent, agent_shade, solid, scenery, goal };

/// A picture of an environment's present state. Later shapes cover earlier ones. Draw everything every time:
/// a report stores only what changes.
class Frame {
 public:
  struct Figure {
    enum class Kind : std::uint8_t { line, circle, polygon };

    Kind kind;
    Ink ink;
    double size;  ///< A line's width or a circle's radius
    std::vector<Point> points;
  };

  /// What the camera shows. It may move from frame to frame.
  Point centre{};
  double width = 2, height = 2;
  double seconds = 0.05;  ///< How long a step lasts on the screen
  /// A point, such as the agent's position, that leaves a trail.
  std::optional<Point> traced{};

  /// Through the points in turn, with round ends. A thickness of 0 gives a hairline.
  void line(std::vector<Point> points, double thickness = 0, Ink ink = Ink::agent);
  /// These three are filled. A rectangle is upright, and given by two opposite corners.
  void circle(Point middle, double radius, Ink ink = Ink::agent);
  void polygon(std::vector<Point> corners, Ink ink = Ink::agent);
  void rectangle(Point low, Point high, Ink ink = Ink::agent);

  const std::vector<Figure>& figures() const { return figures_; }

 private:
  std::vector<Figure> figures_;
};

}  // namespace pullback
