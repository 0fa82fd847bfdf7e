#include <algorithm>
#include <cmath>

#include <pullback/engine/support/stream_key.h>
#include <pullback/envs/batch/lane.h>
#include <pullback/envs/frame.h>
#include <pullback/runs/report/film.h>

namespace pullback::report {
namespace {

using Integers = std::vector<int32_t>;

/// A frame in whole units.
struct Still {
  int64_t step = 0;
  double earned = 0;
  Integers view{}, traced{};
  std::vector<Integers> figures{};
};

class Camera {
 public:
  explicit Camera(detail::AnyEnvironment& environment) : environment_(environment) {}

  Still shoot(const Lane& lane) {
    Frame frame;
    environment_.draw(frame);
    if (!(frame.width > 0 && frame.height > 0 && frame.seconds > 0))
      fail("a frame's width, height and seconds must be above 0");
    if (lane.length == 0) {
      unit_ = std::min(frame.width, frame.height) / 1000;
      seconds_ = frame.seconds;
    }
    Still still{lane.length, lane.episode_return};
    add(still.view, frame.centre);
    add(still.view, {frame.width, frame.height});
    if (frame.traced) add(still.traced, *frame.traced);
    size_t points = 0;
    for (const Frame::Figure& figure : frame.figures()) {
      points += std::max<size_t>(figure.points.size(), 1);
      if (points > kMostPointsInFrame) fail("a frame may have at most ", kMostPointsInFrame, " points");
      still.figures.push_back(
          {static_cast<int>(figure.kind), static_cast<int>(figure.ink), units(figure.size)});
      for (const Point point : figure.points) add(still.figures.back(), point);
    }
    return still;
  }

  double seconds() const { return seconds_; }

 private:
  int32_t units(double length) const {
    constexpr double kFarthest = 1e7 - 1;
    if (!std::isfinite(length / unit_)) fail("a frame has the coordinate ", length);
    return static_cast<int32_t>(std::lround(std::clamp(length / unit_, -kFarthest, kFarthest)));
  }
  void add(Integers& list, Point point) const { list.insert(list.end(), {units(point.x), units(point.y)}); }

  detail::AnyEnvironment& environment_;
  double unit_ = 1, seconds_ = 0;
};

/// Keeps the first, every second one after it, and the last.
void skip_frames(std::vector<Still>& stills) {
  size_t kept = 1;
  for (size_t i = 1; i < stills.size(); ++i) {
    if (i % 2 == 0 || i + 1 == stills.size()) std::swap(stills[kept++], stills[i]);
  }
  stills.resize(kept);
}

bool is_new(const std::vector<Still>& stills, size_t frame, size_t figure) {
  return frame == 0 || figure >= stills[frame - 1].figures.size() ||
         stills[frame - 1].figures[figure] != stills[frame].figures[figure];
}

size_t numbers_in(const std::vector<Still>& stills) {
  constexpr size_t kInEveryFrame = 10;
  size_t count = 0;
  for (size_t frame = 0; frame < stills.size(); ++frame) {
    count += kInEveryFrame;
    for (size_t figure = 0; figure < stills[frame].figures.size(); ++figure)
      count += is_new(stills, frame, figure) ? 1 + stills[frame].figures[figure].size() : 0;
  }
  return count;
}

Json encoded(const std::vector<Still>& stills) {
  Json frames = Json::array();
  for (size_t frame = 0; frame < stills.size(); ++frame) {
    const Still& still = stills[frame];
    Json& written = frames.emplace_back(
        Json::array({still.step, number(still.earned), still.view, still.traced, still.figures.size()}));
    for (size_t figure = 0; figure < still.figures.size(); ++figure) {
      if (!is_new(stills, frame, figure)) continue;
      Integers placed = still.figures[figure];
      placed.insert(placed.begin(), static_cast<int32_t>(figure));
      written.push_back(placed);
    }
  }
  return frames;
}

}  // namespace

Json film(detail::AnyEnvironment& environment, const Policy& policy, const Task& task, size_t most_numbers) {
  constexpr size_t kMostFrames = 1024;
  const Spec spec = environment.spec();
  std::vector<float> observed(spec.observation.size());
  const Out observation(observed.data(), std::ssize(observed));
  Lane lane{Rng(stream_key(0, "film"))};
  if (!task.empty()) environment.set_task({task.data(), std::ssize(task)});
  environment.reset(lane.rng, observation);

  std::vector<float> action(spec.action.size()), scratch(policy.scratch_size());
  Camera camera(environment);
  std::vector<Still> stills{camera.shoot(lane)};
  Step step;
  for (int64_t stride = 1; !step.terminated && !step.truncated && lane.length < kLongestFilm;) {
    if (policy.act(observed, action, scratch) != Policy::Status::ok)
      fail("the policy has no action for the observation at step ", lane.length);
    step = lane.count(environment.step({action.data(), std::ssize(action)}, lane.rng, observation),
                      spec.max_steps);
    if (lane.length % stride != 0) continue;
    stills.push_back(camera.shoot(lane));
    if (stills.size() <= kMostFrames) continue;
    skip_frames(stills);
    stride *= 2;
  }
  if (stills.back().step != lane.length) stills.push_back(camera.shoot(lane));
  while (stills.size() > 2 && numbers_in(stills) > most_numbers) skip_frames(stills);
  if (numbers_in(stills) > most_numbers) fail("its frames have too many points");
  return {{"seconds", camera.seconds()},
          {"is_whole", step.terminated || step.truncated},
          {"frames", encoded(stills)}};
}

}  // namespace pullback::report
