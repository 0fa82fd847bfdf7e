// The library's side of pullback/_table.py.
#include <nanobind/ndarray.h>

#include <pullback/bindings/python/binding/environments.h>

namespace pullback::python {
namespace {

enum Command : std::uint8_t { kScore = 1, kTask = 2, kReset = 4, kStep = 8 };

/// Gives a `Batch` of so many. It takes the GIL itself, wherever it is called, copied or dropped.
using Open = std::function<nb::object(int64_t)>;

struct Slot {
  double command, seed, reward, terminated, truncated, is_idle, unused[2];
};

/// It holds the GIL only while Python works.
class PythonBatch {
 public:
  PythonBatch(std::shared_ptr<const Spec> shared, Open open)
      : spec(std::move(shared)), open_(std::move(open)) {}
  PythonBatch(const PythonBatch&) = delete;
  PythonBatch& operator=(const PythonBatch&) = delete;
  ~PythonBatch() {
    if (!batch_.is_valid()) return;
    const nb::gil_scoped_acquire locked;
    handlers_.clear();
    const nb::object batch = std::move(batch_);
    if (!nb::steal(PyObject_CallMethod(batch.ptr(), "close", nullptr)).is_valid())
      PyErr_WriteUnraisable(batch.ptr());
  }

  bool is_open() const { return slots_ != nullptr; }
  int64_t join() { return count_++; }

  /// The others are valid after this.
  Slot& slot(int64_t row) {
    if (!is_open()) open();
    return slots_[row];
  }
  bool steps_together() const { return steps_together_; }
  float* action(int64_t row) const { return actions_ + row * action_size_; }
  float* task(int64_t row) const { return tasks_ + row * spec->task.size(); }
  const float* led_to(int64_t row) const { return observations_ + row * observation_size_; }
  const float* first(int64_t row) const { return led_to(count_ + row); }

  /// Has the row's command carried out. If they step together, so is every other row's.
  void execute(int64_t row) const {
    if (slots_[row].command == 0) return;
    const nb::gil_scoped_acquire locked;
    handlers_[row]();
  }

  const std::shared_ptr<const Spec> spec;

 private:
  void open() {
    const nb::gil_scoped_acquire locked;
    batch_ = open_(count_);
    const nb::object table = batch_.attr("table");
    const auto data = [&]<class T>(const char* name, int64_t size, T*& into) {
      const auto array =
          nb::cast<nb::ndarray<nb::c_contig, nb::device::cpu>>(table.attr(name), /*convert=*/false);
      if (array.nbytes() != count_ * size * sizeof(T)) fail("a table's ", name, " do not fit its spec");
      into = static_cast<T*>(array.data());
    };
    handlers_ = nb::cast<std::vector<nb::object>>(batch_.attr("handlers"));
    steps_together_ = nb::cast<bool>(batch_.attr("steps_together"));
    data("actions", action_size_, actions_);
    data("tasks", spec->task.size(), tasks_);
    data("observations", 2 * observation_size_, observations_);
    data("slots", 1, slots_);
  }

  Open open_;
  int64_t count_ = 0, action_size_ = spec->action.size(), observation_size_ = spec->observation.size();
  nb::object batch_;
  std::vector<nb::object> handlers_;
  bool steps_together_ = false;
  Slot* slots_ = nullptr;
  float *actions_ = nullptr, *tasks_ = nullptr, *observations_ = nullptr;
};

class PythonEnvironment final : public detail::AnyEnvironment {
 public:
  explicit PythonEnvironment(std::shared_ptr<PythonBatch> batch)
      : batch_(std::move(batch)), row_(batch_->join()) {}

  Spec spec() const override { return *batch_->spec; }
  bool is_idle() const override { return is_idle_; }
  void begin_scoring() override { before_reset_ |= kScore; }

  void set_task(In task) override {
    task_.assign(task.begin(), task.end());
    before_reset_ |= kTask;
  }

  void expect_reset(Rng rng) override {
    batch_->slot(row_);
    if (batch_->steps_together()) request_reset(draw_seed(rng));
  }

  void reset(Rng& rng, Out observation) override {
    const int64_t seed = draw_seed(rng);
    if (begun_seed_ != seed || before_reset_ != 0) request_reset(seed);
    begun_seed_ = kNone;
    Rng ahead = rng;
    next_seed_ = draw_seed(ahead);
    batch_->execute(row_);
    is_idle_ = batch_->slot(row_).is_idle != 0;
    std::copy_n(batch_->first(row_), observation.size(), observation.begin());
  }

  // If the episode ends, the next begins at once, so that the others need not wait for that.
  void expect_step(In action) override {
    if (batch_->steps_together()) request_step(action, next_seed_);
  }

  Step step(In action, Rng&, Out observation) override {
    if (!is_stepping_) request_step(action, kNone);
    is_stepping_ = false;
    batch_->execute(row_);
    const Slot& slot = batch_->slot(row_);
    const Step result{slot.reward, slot.terminated != 0, slot.truncated != 0};
    if (result.terminated || result.truncated) begun_seed_ = static_cast<int64_t>(slot.seed);
    std::copy_n(batch_->led_to(row_), observation.size(), observation.begin());
    return result;
  }

 private:
  static constexpr int64_t kNone = -1;

  /// Every episode has a seed of its own, so that a resumed run can play it again. Some simulators take an
  /// int.
  static int64_t draw_seed(Rng& rng) { return rng.integer(std::numeric_limits<int32_t>::max()); }

  void request(int what, int64_t seed) {
    Slot& slot = batch_->slot(row_);
    slot.command = what;
    slot.seed = static_cast<double>(seed);
    is_stepping_ = what == kStep;
  }

  void request_reset(int64_t seed) {
    request(kReset | std::exchange(before_reset_, 0), begun_seed_ = seed);
    std::ranges::copy(task_, batch_->task(row_));
  }

  void request_step(In action, int64_t next_seed) {
    request(kStep, next_seed);
    std::ranges::copy(action, batch_->action(row_));
  }

  std::shared_ptr<PythonBatch> batch_;
  int64_t row_, next_seed_ = 0;
  int64_t begun_seed_ = kNone;  ///< That of an episode which has been requested, but not yet asked for
  int before_reset_ = 0;
  Task task_;
  bool is_stepping_ = false, is_idle_ = false;
};

/// Those that are made together are one batch, which is opened as the first is reset.
detail::MakeEnvironment from_batches(Spec spec, Open open) {
  spec.thread_safe = false;
  return [spec = std::make_shared<const Spec>(std::move(spec)), open = std::move(open),
          latest = std::make_shared<std::weak_ptr<PythonBatch>>()] {
    std::shared_ptr<PythonBatch> batch = latest->lock();
    if (!batch || batch->is_open()) *latest = batch = std::make_shared<PythonBatch>(spec, open);
    return std::make_unique<PythonEnvironment>(batch);
  };
}

}  // namespace

EnvironmentType from_source(const Spec& spec, nb::handle source, int64_t fixed_count) {
  const auto lanes = nb::cast<std::function<std::vector<Open>(int64_t, int64_t)>>(source.attr("lanes"));
  const auto divide = [spec, lanes](int64_t most, int64_t count) {
    std::vector<EnvironmentType> types;
    for (const Open& open : lanes(most, count)) types.push_back({from_batches(spec, open)});
    return types;
  };
  return {from_batches(spec, nb::cast<Open>(source.attr("open"))), false, fixed_count, divide};
}

}  // namespace pullback::python
