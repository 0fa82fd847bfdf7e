#pragma once

#include <cstring>
#include <functional>
#include <memory>
#include <new>
#include <optional>

#include <pullback/engine/device.h>
#include <pullback/envs/environment.h>
#include <pullback/kernels/error.h>

namespace pullback::kernels {
struct External;
}

namespace pullback::detail {

class Batch;

/// Any environment, behind one interface.
class AnyEnvironment {
 public:
  static constexpr bool kIsPlentiful = false;

  virtual ~AnyEnvironment() = default;
  virtual Spec spec() const = 0;
  virtual void reset(Rng& rng, Out observation) = 0;
  virtual Step step(In action, Rng& rng, Out observation) = 0;
  virtual void set_task(In task) = 0;
  virtual bool can_draw() const { return false; }
  virtual void draw(Frame& /*frame*/) {}
  /// Its whole state, or nothing if that cannot be saved.
  virtual std::optional<std::string> save() const { return std::nullopt; }
  /// Returns false if it cannot continue from there, and then a reset follows.
  virtual bool load(std::string_view /*saved*/) { return false; }
  /// Whether the latest `load` went on with the episode, but without something that came from before it.
  virtual bool has_lost_state() const { return false; }
  /// The bytes of a type that is trivially copyable and does not save itself. Any other has none.
  virtual std::string members() const { return {}; }
  /// A kernel that can step its bytes on this device, or null.
  virtual std::shared_ptr<kernels::External> kernel(Device /*device*/) const { return nullptr; }
  /// One that is written in tensors makes a whole batch of its kind.
  virtual std::shared_ptr<Batch> whole_batch(int64_t /*count*/, uint64_t /*seed*/, Device /*device*/) const {
    return nullptr;
  }

  /// Whether its next step will only finish a reset, as an episode of its own that counts for nothing.
  virtual bool is_idle() const { return false; }
  /// From its next reset on, its rewards are a score, and must not be rescaled for learning.
  virtual void begin_scoring() {}

  /// Environments that step together, in a vector or in other processes, learn of their work from these. A
  /// batch tells all of them before it calls the first one's `step`, or a `reset` that follows no episode's
  /// end.
  virtual void expect_step(In /*action*/) {}
  virtual void expect_reset(Rng /*rng*/) {}
};

using MakeEnvironment = std::function<std::unique_ptr<AnyEnvironment>()>;

template <class Environment>
concept Drawable = requires(Environment& environment, Frame& frame) {
  environment.draw(frame);
};

template <class Environment>
concept Saves = requires(Environment& environment) {
  std::string(environment.save());
};

template <class Environment>
concept SavesAndLoads = requires(const Environment& source, Environment& target, std::string_view saved) {
  std::string(source.save());
  target.load(saved);
};

template <class Environment>
class Erased : public AnyEnvironment {
  static_assert(
      SavesAndLoads<Environment> || !Saves<Environment>,
      "an environment needs both std::string save() const and void load(std::string_view), or neither");

 public:
  template <class Make>
  explicit Erased(Make& make) : environment_(make()) {
    if constexpr (HasMasks<Environment>) {
      const Spec own = environment_.spec();
      mask_size_ = Masked(own.observation, own.action).mask_size();
    }
  }

  /// Zeroed, so that what a constructor leaves unwritten is the same in every process.
  [[gnu::noinline]] static void* operator new(size_t size) {
    return std::memset(::operator new (size, std::align_val_t{alignof(Erased)}), 0, size);
  }
  static void operator delete(void* memory) { ::operator delete (memory, std::align_val_t{alignof(Erased)}); }

  Spec spec() const override {
    Spec own = environment_.spec();
    if (HasMasks<Environment>) own.observation = Masked(own.observation, own.action);
    return own;
  }
  void reset(Rng& rng, Out observation) override {
    environment_.reset(rng, before_mask(observation, mask_size_));
    if constexpr (HasMasks<Environment>) environment_.action_masks(mask_of(observation, mask_size_));
  }
  Step step(In action, Rng& rng, Out observation) override {
    const Step result = environment_.step(action, rng, before_mask(observation, mask_size_));
    if constexpr (HasMasks<Environment>) environment_.action_masks(mask_of(observation, mask_size_));
    return result;
  }
  void set_task([[maybe_unused]] In task) override {
    if constexpr (requires { environment_.set_task(task); }) {
      environment_.set_task(task);
    } else {
      fail<InputError>("this environment has a task space, but no public member void set_task(In task)");
    }
  }
  bool can_draw() const override { return Drawable<Environment>; }
  void draw([[maybe_unused]] Frame& frame) override {
    if constexpr (Drawable<Environment>) environment_.draw(frame);
  }
  std::optional<std::string> save() const override {
    if constexpr (Saves<Environment>) return environment_.save();
    return kIsPlain ? std::optional(members()) : std::nullopt;
  }
  bool load([[maybe_unused]] std::string_view saved) override {
    if constexpr (Saves<Environment>) environment_.load(saved);
    if (!kIsPlain || saved.size() != sizeof environment_) return Saves<Environment>;
    std::memcpy(static_cast<void*>(&environment_), saved.data(), saved.size());
    return true;
  }
  std::string members() const override {
    if (!kIsPlain) return {};
#if defined(__GNUC__) && !defined(__clang__)
    if constexpr (kIsPlain) __builtin_clear_padding(const_cast<Environment*>(&environment_));
#endif
    return {reinterpret_cast<const char*>(&environment_), sizeof environment_};
  }

 private:
  static constexpr bool kIsPlain = std::is_trivially_copyable_v<Environment> && !Saves<Environment>;

  Environment environment_;
  int64_t mask_size_ = 0;
};

/// One whose bytes a device can step too.
template <class Environment>
class WithKernel final : public Erased<Environment> {
  static_assert(std::is_trivially_copyable_v<Environment>,
                "an environment on a device must be trivially copyable");

 public:
  using Find = std::shared_ptr<kernels::External> (*)(Device);

  template <class Make>
  WithKernel(Make& make, Find find) : Erased<Environment>(make), find_(find) {}

  Spec spec() const override {
    Spec spec = Erased<Environment>::spec();
    spec.resume = Resume::bytes;
    return spec;
  }
  std::shared_ptr<kernels::External> kernel(Device device) const override { return find_(device); }

 private:
  Find find_;
};

}  // namespace pullback::detail
