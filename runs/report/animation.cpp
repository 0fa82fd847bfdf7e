#include <algorithm>
#include <cmath>

#include <pullback/algos/evaluate.h>
#include <pullback/engine/support/stream_key.h>
#include <pullback/envs/frame.h>
#include <pullback/runs/report/animation.h>

namespace pullback::report {
namespace {

using Integers = std::vector<int32_t>;

/// A frame in whole units.
struct Keyframe {
  int64_t step = 0;
  double earned = 0;
  Integers view{}, traced{};
  std::vector<Integers> figures{};
};

struct Recording {
  std::vector<Keyframe> keyframes;
  double seconds = 0;
  bool is_whole = false;
};

/// Keeps the first, every second one after it, and the last.
void skip_frames(std::vector<Keyframe>& keyframes) {
  size_t kept = 1;
  for (size_t i = 1; i < keyframes.size(); ++i) {
    if (i % 2 == 0 || i + 1 == keyframes.size()) std::swap(keyframes[kept++], keyframes[i]);
  }
  keyframes.resize(kept);
}

/// Stands in for an environment, and keeps frames of its first episode.
class Recorder final : public detail::AnyEnvironment {
 public:
  Recorder(detail::AnyEnvironment& environment, Recording& recording)
      : environment_(environment), recording_(recording), spec_(environment.spec()) {}

  Spec spec() const override {
    return {.observation = spec_.observation,
            .action = spec_.action,
            .max_steps = kLongestAnimation,
            .resume = Resume::restart};
  }
  void set_task(In /*task*/) override {}

  void reset(Rng& rng, Out observation) override {
    environment_.reset(rng, observation);
    if (steps_ == 0) recording_.keyframes = {capture()};
  }

  Step step(In action, Rng& rng, Out observation) override {
    constexpr size_t kMostFrames = 1024;
    Step step = environment_.step(action, rng, observation);
    earned_ += step.reward;
    step.truncated |= ++steps_ == spec_.max_steps;
    recording_.is_whole = step.terminated || step.truncated;
    if (steps_ % stride_ == 0 || recording_.is_whole || steps_ == kLongestAnimation)
      recording_.keyframes.push_back(capture());
    if (recording_.keyframes.size() > kMostFrames) {
      skip_frames(recording_.keyframes);
      stride_ *= 2;
    }
    return step;
  }

 private:
  Keyframe capture() {
    Frame frame;
    environment_.draw(frame);
    if (!(frame.width > 0 && frame.height > 0 && frame.seconds > 0))
      fail("a frame's width, height and seconds must be above 0");
    if (steps_ == 0) {
      unit_ = std::min(frame.width, frame.height) / 1000;
      recording_.seconds = frame.seconds;
    }
    Keyframe keyframe{steps_, earned_};
    add(keyframe.view, frame.centre);
    add(keyframe.view, {frame.width, frame.height});
    if (frame.traced) add(keyframe.traced, *frame.traced);
    size_t points = 0;
    for (const Frame::Figure& figure : frame.figures()) {
      points += std::max<size_t>(figure.points.size(), 1);
      if (points > kMostPointsInFrame) fail("a frame may have at most ", kMostPointsInFrame, " points");
      keyframe.figures.push_back(
          {static_cast<int>(figure.kind), static_cast<int>(figure.ink), units(figure.size)});
      for (const Point point : figure.points) add(keyframe.figures.back(), point);
    }
    return keyframe;
  }

  int32_t units(double length) const {
    constexpr double kFarthest = 1e7 - 1;
    if (!std::isfinite(length / unit_)) fail("a frame has the coordinate ", length);
    return static_cast<int32_t>(std::lround(std::clamp(length / unit_, -kFarthest, kFarthest)));
  }
  void add(Integers& list, Point point) const { list.insert(list.end(), {units(point.x), units(point.y)}); }

  detail::AnyEnvironment& environment_;
  Recording& recording_;
  Spec spec_;
  int64_t steps_ = 0, stride_ = 1;
  double unit_ = 1, earned_ = 0;
};

bool is_new(const std::vector<Keyframe>& keyframes, size_t frame, size_t figure) {
  return frame == 0 || figure >= keyframes[frame - 1].figures.size() ||
         keyframes[frame - 1].figures[figure] != keyframes[frame].figures[figure];
}

size_t numbers_in(const std::vector<Keyframe>& keyframes) {
  constexpr size_t kInEveryFrame = 10;
  size_t count = 0;
  for (size_t frame = 0; frame < keyframes.size(); ++frame) {
    count += kInEveryFrame;
    for (size_t figure = 0; figure < keyframes[frame].figures.size(); ++figure)
      count += is_new(keyframes, frame, figure) ? 1 + keyframes[frame].figures[figure].size() : 0;
  }
  return count;
}

Json encoded(const std::vector<Keyframe>& keyframes) {
  Json frames = Json::array();
  for (size_t frame = 0; frame < keyframes.size(); ++frame) {
    const Keyframe& keyframe = keyframes[frame];
    Json& written = frames.emplace_back(Json::array(
        {keyframe.step, number(keyframe.earned), keyframe.view, keyframe.traced, keyframe.figures.size()}));
    for (size_t figure = 0; figure < keyframe.figures.size(); ++figure) {
      if (!is_new(keyframes, frame, figure)) continue;
      Integers placed = keyframe.figures[figure];
      placed.insert(placed.begin(), static_cast<int32_t>(figure));
      written.push_back(placed);
    }
  }
  return frames;
}

}  // namespace

Json animate(detail::AnyEnvironment& environment, const Policy& policy, const Task& task,
             size_t most_numbers) {
  if (!task.empty()) environment.set_task({task.data(), std::ssize(task)});
  Recording recording;
  evaluate(policy, {[&] { return std::make_unique<Recorder>(environment, recording); }},
           {.episodes = 1, .seed = stream_key(0, "animation")});
  std::vector<Keyframe>& keyframes = recording.keyframes;
  while (keyframes.size() > 2 && numbers_in(keyframes) > most_numbers) skip_frames(keyframes);
  if (numbers_in(keyframes) > most_numbers) fail("its frames have too many points");
  return {{"seconds", recording.seconds}, {"is_whole", recording.is_whole}, {"frames", encoded(keyframes)}};
}

}  // namespace pullback::report
