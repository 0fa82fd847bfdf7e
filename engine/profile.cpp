#include <iomanip>

#include <pullback/engine/compile/timers.h>
#include <pullback/kernels/error.h>

namespace pullback {
namespace {

constexpr double kLeastShare = 0.01;

std::string column(double value, int digits) {
  return text(std::fixed, std::setprecision(digits), std::setw(9), value);
}

void print_row(std::ostream& out, std::string name, const std::string& columns) {
  constexpr size_t kWidth = 56;
  if (name.size() > kWidth) name.replace(kWidth - 3, std::string::npos, "...");
  name.resize(kWidth, ' ');
  out << name << columns << '\n';
}

/// `seconds` is the step's part of all the plan's runs.
void print_step(std::ostream& out, const StepProfile& step, double seconds) {
  const auto rate = [&](double amount) {
    return amount > 0 && step.seconds > 0 ? column(amount / step.seconds / 1e9, 1) : std::string(9, ' ');
  };
  const auto launches = static_cast<double>(step.launches);
  print_row(out, "  " + step.kernel,
            column(seconds, 3) + column(launches, 0) + column(1e6 * step.seconds / launches, 2) +
                rate(step.flops) + rate(step.bytes));
}

void print_plan(std::ostream& out, const PlanProfile& plan) {
  const auto runs = static_cast<double>(plan.runs);
  print_row(out, plan.name.empty() ? "(no name)" : plan.name,
            column(plan.seconds, 3) + column(runs, 0) + column(1e6 * plan.seconds / runs, 2));
  const double one_run = plan.work_seconds;
  out << text(std::fixed, std::setprecision(1), "  on ", plan.threads,
              plan.threads == 1 ? " thread" : " threads", ": serial share ",
              one_run > 0 ? 100 * plan.serial_seconds / one_run : 100, "%, critical path ",
              1e6 * plan.critical_seconds, " us of ", 1e6 * one_run, '\n');
  const double scale = one_run > 0 ? plan.seconds / one_run : 0;
  StepProfile others{"other steps"};
  for (const StepProfile& step : plan.steps) {
    if (step.seconds >= kLeastShare * one_run) {
      print_step(out, step, scale * step.seconds);
    } else {
      others.launches += step.launches;
      others.seconds += step.seconds;
    }
  }
  if (others.launches > 0) print_step(out, others, scale * others.seconds);
}

}  // namespace

Profile profile(const std::function<void()>& work) {
  detail::PlanTimers timers;
  const detail::PlanTimers::Scope timed(&timers);
  work();
  return {timers.profiles()};
}

std::ostream& operator<<(std::ostream& out, const Profile& profile) {
  double total = 0, compiling = 0, others = 0;
  for (const PlanProfile& plan : profile.plans) {
    total += plan.seconds;
    compiling += plan.compile_seconds;
  }
  print_row(out, "Plans, and their steps", "  seconds    count  us each  GFLOP/s     GB/s");
  for (const PlanProfile& plan : profile.plans) {
    if (plan.seconds > kLeastShare * total) {
      print_plan(out, plan);
    } else {
      others += plan.seconds;
    }
  }
  if (others > 0) print_row(out, "other plans", column(others, 3));
  print_row(out, "tracing and compiling", column(compiling, 3));
  return out;
}

}  // namespace pullback
