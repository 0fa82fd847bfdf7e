#include <algorithm>

#include <pullback/engine/compile.h>
#include <pullback/engine/compile/passes.h>
#include <pullback/engine/compile/timers.h>
#include <pullback/engine/error.h>
#include <pullback/engine/support/names.h>
#include <pullback/engine/support/stopwatch.h>

namespace pullback {

using compiler::Home;
using compiler::Program;
using detail::Plan;

struct Plan::State {
  Tape tape;  ///< Keeps the variables and constants alive, and explains failures
  std::vector<Variable> written;
  std::shared_ptr<Buffer> arena;
  std::unique_ptr<Executable> executable;
  /// Callers often hold one result while they ask for the next, so each has a spare.
  std::vector<Tensor> results, spares;
  std::vector<bool> severs;  ///< Which results depend on parameters
  std::vector<Tensor> constants;
  std::vector<void*> slots;                  ///< The arguments' memory, then the results'
  std::vector<std::exception_ptr> failures;  ///< For each launch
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
    {"recompute", compiler::recompute_cheap_values},
    {"elementwise_fusion", compiler::fuse_maps},
    {"row_blocks", compiler::split_into_row_blocks},
    {"memory_plan", compiler::plan_memory},
};

std::exception_ptr bare_failure(const compiler::Step& step) {
  if (step.is_check())
    return std::make_exception_ptr(NonFiniteError(step.origin->attributes.label + " is not finite."));
  if (step.as<kernels::Indexed>() == nullptr) return nullptr;
  return std::make_exception_ptr(Error(text(name_of(step.origin->op), ": an index is out of range")));
}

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

void optimise(Program& program, const CompileOptions& options) {
  std::vector<bool> skipped(std::size(kPasses));
  for (const std::string& name : options.skip) skipped[find_name("pass", name, pass_names())] = true;
  if (options.listing != nullptr) *options.listing << "== traced\n" << program;
  for (size_t i = 0; i < std::size(kPasses); ++i) {
    if (skipped[i]) continue;
    kPasses[i].run(program);
    if (options.listing != nullptr) *options.listing << "== after " << kPasses[i].name << '\n' << program;
  }
  compiler::finish_memory(program);
}

}  // namespace

std::vector<std::string> pass_names() {
  std::vector<std::string> names;
  for (const Pass& pass : kPasses) names.emplace_back(pass.name);
  return names;
}

bool is_tracing() { return Trace::current() != nullptr; }

Plan::Plan(const std::function<std::vector<Tensor>(const Substitute&)>& function,
           const CompileOptions& options)
    : state_(std::make_unique<State>()) {
  State& state = *state_;
  const Stopwatch compiling;
  {
    Trace trace;
    state.results = function([&](const Tensor& example) { return trace.argument(example); });
    trace.refuse_frozen_variables(state.results);
    state.tape = trace.finish();
  }
  Program program = compiler::import(state.tape, state.results);
  optimise(program, options);
  state.severs = depend_on_parameters(state.tape, state.results);

  state.arena = std::make_shared<Buffer>(program.device, program.arena_bytes);
  state.constants = program.constants;
  for (const auto& assignment : program.assignments)
    state.written.push_back(state.tape.bindings[assignment.variable].variable);
  for (Tensor& result : state.results) recycle(result);
  state.spares = state.results;
  for (Tensor& spare : state.spares) recycle(spare);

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
      case Home::constant: return fixed(state.constants[at].node().data());
      default: return fixed(state.arena->data() + at);
    }
  };
  const auto outlasts_run = [&](const compiler::Reference& output) {
    return program.values[output.value].home != Home::arena;
  };
  std::vector<Launch> launches;
  for (compiler::Step& step : program.steps) {
    state.failures.push_back(bare_failure(step));
    Launch& launch = launches.emplace_back(Launch{std::move(step.kernel),
                                                  {},
                                                  state.failures.back(),
                                                  step.inputs.size(),
                                                  std::ranges::any_of(step.outputs, outlasts_run)});
    std::ranges::transform(step.inputs, std::back_inserter(launch.arguments), address);
    std::ranges::transform(step.outputs, std::back_inserter(launch.arguments), address);
  }
  std::vector<Slot> slots;
  for (const Tensor& argument : state.tape.arguments) slots.push_back({argument.node().bytes(), false});
  for (const Tensor& result : state.results) slots.push_back({result.node().bytes(), true});
  state.slots.resize(slots.size());
  state.executable = program.device.backend().prepare(launches, slots);
  if (detail::PlanTimers* timers = detail::PlanTimers::current()) {
    state.executable = timers->attach(std::move(state.executable), program.device, options.name, launches,
                                      compiling.seconds());
  }
}

Plan::Plan(Plan&&) noexcept = default;
Plan& Plan::operator=(Plan&&) noexcept = default;
Plan::~Plan() = default;

std::span<const Tensor> Plan::run(std::span<const Tensor* const> arguments) {
  State& state = *state_;
  auto slot = state.slots.begin();
  for (const Tensor* argument : arguments) *slot++ = argument->node().data();
  state.results.swap(state.spares);
  for (size_t i = 0; i < state.results.size(); ++i) {
    *slot++ = recycle(state.results[i]);
    if (state.severs[i])
      const_cast<Node&>(state.results[i].node()).severed = !NoGrad::active();  // Nobody else holds it.
  }
  for (const Variable& variable : state.written) variable.note_write();
  if (const auto failed = state.executable->run(state.slots)) [[unlikely]]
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
  std::rethrow_exception(state_->failures[launch]);
}

}  // namespace pullback
