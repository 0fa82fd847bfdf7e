#include <iomanip>

#include <pullback/cli/common.h>
#include <pullback/cli/inspect.h>
#include <pullback/cli/op_cases.h>
#include <pullback/engine/files/files.h>
#include <pullback/engine/support/hardware.h>
#include <pullback/runs/inspect.h>
#include <pullback/runs/run.h>

namespace pullback::cli {
namespace {

using Json = nlohmann::json;

std::vector<CheckedCase> run_checks(const GradcheckArguments& arguments, const Host& host) {
  const Device device = host.device(arguments.device);
  if (arguments.algorithm.empty() && arguments.settings.empty())
    return gradcheck_ops(arguments.order, device);
  if (arguments.environment.empty() && arguments.settings.empty() &&
      std::filesystem::is_directory(arguments.algorithm))
    return gradcheck_run(host.outside.open(arguments.algorithm, /*resumes=*/true), arguments.algorithm,
                         {.order = arguments.order, .compiled = true}, device);
  if (arguments.environment.empty())
    fail<InputError>("to check an algorithm, name it and an environment; '", host.name, " list' shows them");
  Config config = host.outside.configure(arguments.algorithm, arguments.environment, {});
  config.set_all(arguments.settings);
  return pullback::gradcheck(*build_algorithm(config, device), {.order = arguments.order, .compiled = true});
}

Json as_json(const CheckedCase& checked) {
  const Gradcheck& result = checked.result;
  Json object{
      {"name", checked.name}, {"passed", result.passed()}, {"kinks", result.kinks}, {"notes", result.notes}};
  if (result.compiled_error) object["compiled_error"] = *result.compiled_error;
  if (const auto& failure = result.failure) {
    const Json element =
        failure->element ? Json(std::vector(failure->element->begin(), failure->element->end())) : Json();
    object["failure"] = {{"order", failure->order},    {"input", failure->input},       {"element", element},
                         {"found", failure->found},    {"expected", failure->expected}, {"op", failure->op},
                         {"message", failure->message}};
  }
  return object;
}

Json as_json(const ExplainedLoss& loss) {
  const Explanation& explanation = loss.explanation;
  Json object{{"name", loss.name},
              {"terms", explanation.terms},
              {"paths", Json::array()},
              {"findings", Json::array()}};
  for (const Explanation::Path& path : explanation.paths) {
    object["paths"].push_back({{"term", path.term},
                               {"parameter", path.parameter},
                               {"exists", path.exists()},
                               {"order", path.order},
                               {"norm", path.norm},
                               {"finding", path.finding ? Json(*path.finding) : Json()}});
  }
  for (const Explanation::Finding& finding : explanation.findings) {
    object["findings"].push_back({{"cause", name_of(finding.cause)},
                                  {"message", finding.message},
                                  {"terms", finding.terms},
                                  {"parameters", finding.parameters}});
  }
  if (!explanation.through_time.empty()) object["through_time"] = explanation.through_time;
  if (!loss.plan.empty()) object["plan"] = loss.plan;
  return object;
}

template <class T>
Json as_json(const std::vector<T>& items) {
  Json array = Json::array();
  for (const T& item : items) array.push_back(as_json(item));
  return array;
}

void print_case(const CheckedCase& checked) {
  std::cout << checked.name << ": " << checked.result;
  if (const auto& error = checked.result.compiled_error; error && checked.result.passed())
    std::cout << " Compiled, its gradient has a relative error of " << std::setprecision(1) << *error << '.';
  std::cout << '\n';
}

void write_dot(const std::vector<ExplainedLoss>& losses, const std::filesystem::path& file) {
  if (file.has_parent_path()) create_folder(file.parent_path());
  replace_file(file, [&](std::ostream& out) {
    for (const ExplainedLoss& loss : losses) out << loss.explanation.dot;
  });
}

}  // namespace

ExitStatus gradcheck(const GradcheckArguments& arguments, const Host& host) {
  const std::vector<CheckedCase> cases = run_checks(arguments, host);
  const auto failed =
      std::ranges::count_if(cases, [](const CheckedCase& checked) { return !checked.result.passed(); });
  if (arguments.json) {
    print_json({{"checked", cases.size()},
                {"failed", failed},
                {"order", arguments.order},
                {"cases", as_json(cases)}});
  } else {
    for (const CheckedCase& checked : cases) {
      if (!arguments.algorithm.empty() || !checked.result.passed()) print_case(checked);
    }
    std::cout << "Checked " << cases.size() << " cases to order " << arguments.order << ", and "
              << (failed == 0 ? "none" : text(failed)) << " failed.\n";
  }
  return failed == 0 ? kDone : kFailed;
}

ExitStatus explain(const ExplainArguments& arguments, const Host& host) {
  require_place_for_output(arguments.dot);
  const std::vector<ExplainedLoss> losses =
      explain_run(host.outside.open(arguments.folder, /*resumes=*/true), arguments.folder,
                  {arguments.updated, arguments.plan}, host.device(arguments.device));
  if (!arguments.dot.empty()) write_dot(losses, arguments.dot);
  if (arguments.json) {
    print_json({{"losses", as_json(losses)}});
    return kDone;
  }
  for (const ExplainedLoss& loss : losses) {
    std::cout << (&loss == losses.data() ? "" : "\n") << loss.explanation
              << (loss.explanation.findings.empty() ? "Nothing stops these gradients.\n" : "") << loss.plan;
  }
  return kDone;
}

}  // namespace pullback::cli
