#include <pullback/envs/batch/batch.h>

namespace pullback {
namespace {

class StandIn final : public AnyEnvironment {
 public:
  StandIn(std::shared_ptr<const void> loan, AnyEnvironment& lent) : loan_(std::move(loan)), lent_(lent) {}

  Spec spec() const override {
    Spec own = lent_.spec();
    own.resume = Resume::restart;
    return own;
  }
  void reset(Rng& rng, Out observation) override { lent_.reset(rng, observation); }
  Step step(In action, Rng& rng, Out observation) override { return lent_.step(action, rng, observation); }
  void set_task(In task) override { lent_.set_task(task); }
  bool is_idle() const override { return lent_.is_idle(); }
  void begin_scoring() override { lent_.begin_scoring(); }
  void expect_step(In action) override { lent_.expect_step(action); }
  void expect_reset(Rng rng) override { lent_.expect_reset(rng); }

 private:
  std::shared_ptr<const void> loan_;
  AnyEnvironment& lent_;
};

}  // namespace

MakeEnvironment stand_ins(std::shared_ptr<std::vector<AnyEnvironment*>> lent) {
  return [lent = std::move(lent), next = size_t{0}]() mutable {
    return std::make_unique<StandIn>(lent, *lent->at(next++));
  };
}

}  // namespace pullback
