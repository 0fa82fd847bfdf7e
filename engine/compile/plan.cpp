#include <algorithm>
#include <climits>
#include <set>

#include <pullback/engine/compile.h>
#include <pullback/engine/compile/passes.h>
#include <pullback/engine/compile/schedule.h>
#include <pullback/engine/compile/self_check.h>
#include <pullback/engine/compile/timers.h>
#include <pullback/engine/support/interrupt.h>
#include <pullback/engine/support/names.h>
#include <pullback/engine/support/stopwatch.h>
#include <pullback/engine/thread_pool.h>
#include <pullback/kernels/error.h>

namespace pullback {

using compiler::Home;
using compiler::Program;
using detail::Plan;

struct Plan::Capture {
  std::weak_ptr<const void> object;
  int64_t owners;
};

/// The tape, compiled in one way.
struct Plan::Form {
  Device device;
  std::vector<Variable> written{};
  std::shared_ptr<Buffer> arena{};
  std::unique_ptr<Executable> executable{};
  std::vector<Tensor> constants{};
  std::map<size_t, std::exception_ptr> failures{};  ///< For each step
  bool is_unproven = false;                         ///< Whether it must yet agree with the plain form
};

struct Plan::State {
  Tape tape;  ///< Keeps the variables and constants alive, and explains failures
  std::vector<Tensor> traced_results;
  CompileOptions options;
  bool repeats = false;
  int threads = 0;  ///< The most that it has been offered
  Form form;
  /// Callers often hold one result while they ask for the next, so each has a spare.
  std::vector<Tensor> results, spares;
  std::vector<bool> severs;  ///< Which results depend on parameters
  std::vector<Capture> captures;
  std::vector<void*> slots;  ///< The arguments' memory, then the results'
};

namespace {

struct Pass {
  const char* name;
  void (*run)(Program&);
};

constexpr Pass kPasses[] = {
    {"dead_code", compiler::remove_dead_code},
    {"common_subexpressions", compiler::share_common_subexpressions},
    {"gemm_folding", compiler::fold_into_gemms},
    {"windows", compiler::fuse_windows},
    {"recompute", compiler::recompute_cheap_values},
    {"elementwise_fusion", compiler::fuse_maps},
    {"row_blocks", compiler::split_into_row_blocks},
    {"memory_plan", compiler::plan_memory},
    {"kernel_fusion", compiler::fuse_kernels},
    {"parts", compiler::split_into_parts},
};
/// From this one on, they depend on the number of threads.
constexpr size_t kFirstLayoutPass = 6;

std::exception_ptr bare_failure(const compiler::Step& step) {
  if (step.is_check())
    return std::make_exception_ptr(NonFiniteError(step.origin->attributes.label + " is not finite."));
  if (!step.can_fail()) return nullptr;
  return std::make_exception_ptr(Error(text(name_of(step.origin->op), ": an index is out of range")));
}

std::map<size_t, std::exception_ptr> bare_failures(const compiler::Step& step, size_t place) {
  if (step.fused.empty()) return {{step.number < 0 ? place : step.number, bare_failure(step)}};
  std::map<size_t, std::exception_ptr> all;
  for (const compiler::Step& member : step.fused) all[member.number] = bare_failure(member);
  return all;
}

bool is_fast_path(const compiler::Step& step) {
  const auto* gemm = step.as<kernels::Gemm>();
  return !step.fused.empty() || (gemm != nullptr && gemm->is_one_launch);
}

int offered_threads() { return UseThreads::current() == nullptr ? 1 : UseThreads::current()->size(); }

std::vector<bool> depend_on_parameters(const Tape& tape, const std::vector<Tensor>& results) {
  std::unordered_set<const Node*> dependent;
  const auto depends = [&](const Tensor& x) {
    const bool is_captured_and_tracked = x.tracked() && x.node().buffer != nullptr;
    return x.node().severed || is_captured_and_tracked || dependent.contains(&x.node());
  };
  for (const Tensor& traced : tape.nodes) {
    const Node& node = traced.node();
    if (!node.tracked) continue;
    if (node.op == Op::leaf ? node.attributes.variable != nullptr : std::ranges::any_of(node.inputs, depends))
      dependent.insert(&node);
  }
  std::vector<bool> answers;
  std::ranges::transform(results, std::back_inserter(answers), depends);
  return answers;
}

void apply_passes(std::span<const Pass> passes, Program& program, const CompileOptions& options) {
  std::vector<bool> skipped(std::size(kPasses));
  for (const std::string& name : options.skip) skipped[find_name("pass", name, pass_names())] = true;
  for (const Pass& pass : passes) {
    if (skipped[&pass - kPasses]) continue;
    pass.run(program);
    if (options.listing != nullptr) *options.listing << "== after " << pass.name << '\n' << program;
  }
}

/// Runs the last passes, for the program's number of threads.
TaskGraph lay_out(Program& program, const CompileOptions& options) {
  apply_passes(std::span(kPasses).subspan(kFirstLayoutPass), program, options);
  compiler::finish_memory(program);
  return compiler::schedule(program);
}

/// Settles for fewer threads than are offered where more would spend their time on handing over.
TaskGraph optimise(Program& program, const CompileOptions& options) {
  if (options.listing != nullptr) *options.listing << "== traced\n" << program;
  apply_passes(std::span(kPasses).first(kFirstLayoutPass), program, options);
  for (int threads = compiler::worthwhile_threads(program, offered_threads()); threads > 1; threads /= 2) {
    Program trial = program;
    trial.threads = threads;
    TaskGraph tasks = lay_out(trial, {.skip = options.skip});
    if (tasks.empty()) continue;
    program.threads = threads;
    if (options.listing != nullptr) break;  // It is laid out once more, aloud.
    program = std::move(trial);
    return tasks;
  }
  return lay_out(program, options);
}

}  // namespace

std::vector<std::string> pass_names() {
  std::vector<std::string> names;
  for (const Pass& pass : kPasses) names.emplace_back(pass.name);
  return names;
}

bool is_tracing() { return Trace::current() != nullptr; }

Plan::Plan(const std::function<std::vector<Tensor>(const Substitute&)>& function,
           const CompileOptions& options, bool repeats)
    : state_(std::make_unique<State>()) {
  State& state = *state_;
  const Stopwatch compiling;
  {
    Trace trace;
    state.traced_results = function([&](const Tensor& example) { return trace.argument(example); });
    trace.note_captures(state.traced_results);
    state.tape = trace.finish();
  }
  state.severs = depend_on_parameters(state.tape, state.traced_results);
  state.results = state.spares = state.traced_results;
  for (Tensor& result : state.results) recycle(result);
  for (Tensor& spare : state.spares) recycle(spare);
  state.options = options;
  state.repeats = repeats;
  build(compiling);
  state.options.listing = nullptr;  // The stream need not outlive this call.
  const std::vector used = std::move(state.tape.used);
  for (const auto& object : std::set(used.begin(), used.end(), std::owner_less<>())) {
    if (!object.expired()) state.captures.push_back({object, object.use_count()});
  }
}

bool Plan::may_be_stale() const {
  return std::ranges::any_of(
      state_->captures, [](const Capture& capture) { return capture.object.use_count() < capture.owners; });
}

Plan::Form Plan::make_form(const CompileOptions& options, const Stopwatch* compiling) const {
  const State& state = *state_;
  Program program = compiler::import(state.tape, state.traced_results);
  program.repeats = state.repeats;
  const TaskGraph tasks = optimise(program, options);
  Form form{.device = program.device,
            .arena = std::make_shared<Buffer>(program.device, program.arena_bytes),
            .is_unproven = std::ranges::any_of(program.steps, is_fast_path)};

  const auto address = [&](const compiler::Reference& reference) -> Address {
    const compiler::Value& value = program.values[reference.value];
    const int64_t offset = reference.offset * size_of(value.dtype), at = value.place;
    const int64_t bytes = std::max<int64_t>(value.bytes() - offset, 0);
    const auto in_slot = [&](int64_t slot) {
      return Address{nullptr, static_cast<int>(slot), offset, bytes};
    };
    const auto fixed = [&](char* start) { return Address{.fixed = start + offset, .bytes = bytes}; };
    switch (value.home) {
      case Home::argument: return in_slot(at);
      case Home::result: return in_slot(std::ssize(state.tape.arguments) + at);
      case Home::variable: return fixed(state.tape.bindings[at].variable.live().node().data());
      case Home::constant: return fixed(program.constants[at].node().data());
      default: return fixed(form.arena->data() + at);
    }
  };
  const auto outlasts_run = [&](const compiler::Reference& output) {
    return program.values[output.value].home != Home::arena;
  };
  std::vector<Launch> launches;
  for (compiler::Step& step : program.steps) {
    const auto failures = bare_failures(step, launches.size());
    form.failures.insert(failures.begin(), failures.end());
    Launch& launch = launches.emplace_back(Launch{std::move(step.kernel),
                                                  {},
                                                  failures,
                                                  step.inputs.size(),
                                                  std::ranges::any_of(step.outputs, outlasts_run)});
    std::ranges::transform(step.inputs, std::back_inserter(launch.arguments), address);
    std::ranges::transform(step.outputs, std::back_inserter(launch.arguments), address);
  }
  std::vector<Slot> slots;
  for (const Tensor& argument : state.tape.arguments) slots.push_back({argument.node().bytes(), false});
  for (const Tensor& result : state.results) slots.push_back({result.node().bytes(), true});
  form.executable = program.device.backend().prepare(launches, slots);
  if (!tasks.empty()) form.executable->share(tasks);
  if (detail::PlanTimers* timers = detail::PlanTimers::current(); timers != nullptr && compiling != nullptr) {
    form.executable = timers->attach(std::move(form.executable), program.device, options.name, launches,
                                     tasks, compiling->seconds());
  }
  form.constants = std::move(program.constants);
  for (const auto& assignment : program.assignments)
    form.written.push_back(state.tape.bindings[assignment.variable].variable);
  return form;
}

Plan::Form Plan::plain_form(const Stopwatch* compiling) const {
  CompileOptions options{state_->options.name, state_->options.skip};
  options.skip.emplace_back("kernel_fusion");
  return make_form(options, compiling);
}

void Plan::build(const Stopwatch& compiling) {
  constexpr int64_t kMostBytesToCheck = int64_t{512} << 20;  // The check keeps three copies.
  State& state = *state_;
  state.form = make_form(state.options, &compiling);
  int64_t bytes = 0;
  for (const Variable& variable : state.form.written)
    bytes += variable.shape().count() * size_of(variable.dtype());
  if (state.form.is_unproven && bytes > kMostBytesToCheck) state.form = plain_form(&compiling);
  state.slots.resize(state.tape.arguments.size() + state.results.size());
  state.threads = state.form.device.is_host() ? offered_threads() : INT_MAX;
}

void Plan::check_against_plain_form(int64_t times) {
  State& state = *state_;
  if (const auto earlier = state.form.executable->wait())
    std::rethrow_exception(state.form.failures[*earlier]);
  const Backend& backend = state.form.device.backend();
  const auto trial = [&](const Form& form) -> std::optional<std::vector<Tensor>> {
    for (const Tensor& result : state.results)
      backend.copy(result.node().data(), zeros_like(result).node().data(), result.node().bytes());
    for (const Variable& variable : form.written) variable.note_write();
    // Over more turns, an environment would amplify rounding.
    if (form.executable->repeat(state.slots, std::min<int64_t>(times, 2)) || form.executable->wait())
      return std::nullopt;
    std::vector<Tensor> results;
    for (const Tensor& result : state.results) results.push_back(result.to(Device::cpu()));
    return results;
  };
  std::string refusal;
  const auto fast_trial = [&]() -> std::optional<std::vector<Tensor>> {
    try {
      return trial(state.form);
    } catch (const Error& error) {
      refusal = text(": ", error.what());
      return std::nullopt;
    }
  };
  const Form plain = plain_form(nullptr);
  const auto [is_known, fault] = compiler::compare_runs(
      plain.written, [&] { return trial(plain); }, fast_trial);
  state.form.is_unproven = !is_known;
  if (fault.empty()) return;
  const Stopwatch compiling;
  state.form = plain_form(&compiling);
  backend.warn(text(
      state.options.name.empty() ? "a compiled function" : state.options.name,
      " uses plain kernels, which are slower, because the fused ones did not agree with them on this GPU (",
      fault, refusal, ')'));
}

Plan::Plan(Plan&&) noexcept = default;
Plan& Plan::operator=(Plan&&) noexcept = default;
Plan::~Plan() = default;

std::span<const Tensor> Plan::run(std::span<const Tensor* const> arguments, int64_t times) {
  State& state = *state_;
  poll_interrupter();
  if (offered_threads() > state.threads) [[unlikely]]
    build({});
  auto slot = state.slots.begin();
  for (const Tensor* argument : arguments) *slot++ = argument->node().data();
  state.results.swap(state.spares);
  for (size_t i = 0; i < state.results.size(); ++i) {
    *slot++ = recycle(state.results[i]);
    if (state.severs[i])
      const_cast<Node&>(state.results[i].node()).severed = !NoGrad::active();  // Nobody else holds it.
  }
  if (state.form.is_unproven) [[unlikely]]
    check_against_plain_form(times);
  for (const Variable& variable : state.form.written) variable.note_write();
  Executable& executable = *state.form.executable;
  if (const auto failed = times == 1 ? executable.run(state.slots) : executable.repeat(state.slots, times))
      [[unlikely]]
    explain_failure(arguments, *failed);
  return state.results;
}

// Runs the tape again one node at a time, keeping every value, so that the failing op throws its own error.
void Plan::explain_failure(std::span<const Tensor* const> arguments, size_t launch) const {
  const Tape& tape = state_->tape;
  std::unordered_map<const Node*, Tensor> values;
  const auto give_value = [&](const Tensor& placeholder, const Tensor& value) {
    Node leaf = placeholder.node();
    leaf.buffer = value.node().buffer;
    values[&placeholder.node()] = wrap(std::move(leaf));
  };
  for (size_t i = 0; i < arguments.size(); ++i) give_value(tape.arguments[i], *arguments[i]);
  for (const Tape::Binding& binding : tape.bindings) give_value(binding.initial, binding.variable.live());
  for (const Tensor& traced : tape.nodes) {
    if (values.contains(&traced.node())) continue;
    Node node = traced.node();
    for (Tensor& input : node.inputs) {
      if (input.node().buffer == nullptr) input = values.at(&input.node());
    }
    values[&traced.node()] = wrap(evaluate(std::move(node)));
  }
  // The failed run had already overwritten something that the failure depended on.
  std::rethrow_exception(state_->form.failures[launch]);
}

}  // namespace pullback
