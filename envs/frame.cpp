#include <pullback/envs/frame.h>

namespace pullback {

void Frame::line(std::vector<Point> points, double thickness, Ink ink) {
  figures_.push_back({Figure::Kind::line, ink, thickness, std::move(points)});
}

void Frame::circle(Point middle, double radius, Ink ink) {
  figures_.push_back({Figure::Kind::circle, ink, radius, {middle}});
}

void Frame::polygon(std::vector<Point> corners, Ink ink) {
  figures_.push_back({Figure::Kind::polygon, ink, 0, std::move(corners)});
}

void Frame::rectangle(Point low, Point high, Ink ink) {
  polygon({low, {high.x, low.y}, high, {low.x, high.y}}, ink);
}

}  // namespace pullback
