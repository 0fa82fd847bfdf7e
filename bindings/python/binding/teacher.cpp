#include <pullback/algos/spdl/weights_file.h>
#include <pullback/bindings/python/binding/binding.h>

namespace pullback::python {
namespace {

using Doubles = std::vector<double>;
using Moments = std::pair<Doubles, Doubles>;

void bind_bounds(nb::module_& module) {
  nb::class_<TaskBounds>(module, "TaskBounds")
      .def(nb::init<Doubles, Doubles>())
      .def("rescale", &TaskBounds::rescale)
      .def("inverse_rescale", &TaskBounds::inverse_rescale)
      .def("default_moments", [](const TaskBounds& bounds, bool is_start, uint64_t seed) {
        const auto [mean, variance] =
            is_start ? TaskDistribution::somewhere_in(bounds, seed) : TaskDistribution::covering(bounds);
        return Moments(mean, variance);
      });
}

void construct(SelfPacedTeacher* self, const TaskBounds& bounds, uint64_t seed, const Moments& initial,
               const Moments& target, int64_t update_frequency, int64_t update_offset,
               const AlphaFunction& alpha, const ValueEstimator& value_estimator, bool use_avg_performance,
               double discount_factor, double max_kl, const Doubles& std_lower_bound,
               std::optional<double> kl_threshold, int64_t max_context_buffer_size, bool reset_contexts,
               int64_t cg_iterations, int64_t backtracks, double cg_damping, double cg_tolerance,
               bool reference) {
  new (self) SelfPacedTeacher(bounds, {.initial = {initial.first, initial.second},
                                       .target = {target.first, target.second},
                                       .update_frequency = update_frequency,
                                       .update_offset = update_offset,
                                       .alpha_function = alpha,
                                       .use_avg_performance = use_avg_performance,
                                       .discount_factor = discount_factor,
                                       .max_kl = max_kl,
                                       .std_lower_bound = std_lower_bound,
                                       .kl_threshold = kl_threshold,
                                       .max_context_buffer_size = max_context_buffer_size,
                                       .reset_contexts = reset_contexts,
                                       .cg_iterations = cg_iterations,
                                       .backtracks = backtracks,
                                       .cg_damping = cg_damping,
                                       .cg_tolerance = cg_tolerance,
                                       .reference = reference,
                                       .seed = seed});
  self->value_estimator = value_estimator;
}

const char* name_of(SpdlUpdate::Result result) {
  constexpr const char* kNames[] = {"moved", "flat", "rejected", "no_episodes", "not_due"};
  return kNames[static_cast<int>(result)];
}

}  // namespace

void bind_teacher(nb::module_& module) {
  bind_bounds(module);
  module.def("percentage_alpha",
             [](int64_t offset, double percentage, int64_t update, double performance, double target_kl) {
               return PercentageAlpha{offset, percentage}(update, performance, target_kl);
             });
  const SpdlOptions usual;
  nb::class_<SelfPacedTeacher>(module, "Teacher")
      .def("__init__", construct, "bounds"_a, "seed"_a, "initial"_a, "target"_a, "update_frequency"_a,
           "update_offset"_a, "alpha"_a, "value_estimator"_a, "use_avg_performance"_a, "discount_factor"_a,
           "max_kl"_a, "std_lower_bound"_a, "kl_threshold"_a.none(), "max_context_buffer_size"_a,
           "reset_contexts"_a, "n_epochs_cg"_a = usual.cg_iterations,
           "n_epochs_line_search"_a = usual.backtracks, "cg_damping"_a = usual.cg_damping,
           "cg_residual_tol"_a = usual.cg_tolerance, "reference"_a = usual.reference)
      .def("sample_task", &SelfPacedTeacher::sample_task)
      .def("non_exploratory_task", &SelfPacedTeacher::non_exploratory_task)
      .def("record_initial_state", &SelfPacedTeacher::record_initial_state)
      .def("episodic_update", &SelfPacedTeacher::episodic_update)
      .def("step_update",
           [](SelfPacedTeacher& teacher, double reward, int64_t environment) {
             return name_of(teacher.step_update(reward, environment));
           })
      .def("target_kl", &SelfPacedTeacher::target_kl)
      .def("moments",
           [](const SelfPacedTeacher& teacher) {
             return std::pair(teacher.distribution().mean(), teacher.distribution().covariance());
           })
      .def("save_weights", save_teacher_weights)
      .def("load_weights", load_teacher_weights)
      .def("save", &SelfPacedTeacher::save)
      .def("restore", &SelfPacedTeacher::restore);
}

}  // namespace pullback::python
