#include <iostream>

#include <CLI/CLI.hpp>

#include <pullback/autodiff/gradcheck.h>
#include <pullback/cli/command_line.h>
#include <pullback/cli/commands.h>
#include <pullback/cli/inspect.h>
#include <pullback/cli/train.h>
#include <pullback/engine/ranks/cooperation.h>
#include <pullback/engine/support/interrupt.h>
#include <pullback/engine/support/names.h>
#include <pullback/kernels/error.h>
#include <pullback/version.h>

namespace pullback::cli {
namespace {

void declare_train(CLI::App& command, TrainArguments& arguments) {
  const std::vector<CLI::Option*> only_for_new_runs{
      command.add_option("ALGO", arguments.algorithm, "The algorithm; the command 'list' shows them"),
      command.add_option("ENV", arguments.environment, "The environment"),
      command.add_option("--config", arguments.config, "Settings to use over the preset")->type_name("FILE"),
      command.add_option("--set", arguments.settings, "One setting, over the file's; may be repeated")
          ->type_name("KEY=VALUE")
          ->allow_extra_args(false),
      command.add_option("--seed", arguments.seed, "Short for --set seed=N")->type_name("N"),
      command
          .add_option("--seeds", arguments.seeds,
                      "Train this many seeds, from --seed upwards, and score them")
          ->type_name("N"),
      command
          .add_option("--sweep", arguments.sweeps, "Train each of these values; repeated, every combination")
          ->type_name("KEY=A,B,...")
          ->allow_extra_args(false),
      command.add_option("--out", arguments.out, "The run's folder; by default a new one under out/")
          ->type_name("DIR"),
      command
          .add_option("--init", arguments.init,
                      "Start from another run's weights, or from its best.safetensors")
          ->type_name("DIR"),
  };
  command.add_option("--steps", arguments.steps, "The run's total of environment steps")->type_name("N");
  CLI::Option* resume = command.add_option("--resume", arguments.resume, "Continue a run")->type_name("DIR");
  for (CLI::Option* option : only_for_new_runs) resume->excludes(option);
  command.add_option("--device", arguments.device, "cpu or cuda")->type_name("NAME");
  command
      .add_option(
          "--threads", arguments.threads,
          "The most threads for updates, environments, tasks and seeds; by default, one for each core")
      ->check(CLI::Range(1, 4096));
  command.add_flag("--profile", arguments.profile, "Say where the time went");
  command.add_flag("--json", arguments.json, "Print the summary as JSON");
  command.footer(
      [named = only_for_new_runs[0]] { return options_help(named->empty() ? "" : named->results()[0]); });
}

void declare_eval(CLI::App& command, EvalArguments& arguments) {
  command.add_option("DIR", arguments.folder, "The run's folder, its best.safetensors, or a folder of seeds")
      ->required();
  command
      .add_option("--episodes", arguments.episodes, "How many to play; for a meta-learner, how many tasks")
      ->type_name("N")
      ->capture_default_str();
  command.add_option("--seed", arguments.seed, "Chooses the episodes")->type_name("N")->capture_default_str();
  command.add_flag("--json", arguments.json, "Print the result as JSON");
}

void declare_export(CLI::App& command, ExportArguments& arguments, bool is_required = true) {
  command.add_option("DIR", arguments.folder, "The run's folder, or its best.safetensors")->required();
  command
      .add_option("--format", arguments.format,
                  "c (one C99 header), onnx or safetensors; an export's suffix can say it")
      ->capture_default_str();
  command.add_option("--out", arguments.out, "The file to write the policy to")
      ->type_name("FILE")
      ->required(is_required);
  command.add_option("--name", arguments.name, "The prefix of the C header's names")->capture_default_str();
}

void declare_adapt(CLI::App& command, AdaptArguments& arguments) {
  declare_export(command, arguments.result, /*is_required=*/false);
  command.add_option("--task", arguments.task, "The task's elements")
      ->type_name("X,Y,...")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->required();
  command.add_option("--steps", arguments.steps, "Inner steps; by default as many as eval takes")
      ->type_name("N");
  command.add_option("--seed", arguments.seed, "Chooses the episodes")->type_name("N")->capture_default_str();
  command.add_flag("--json", arguments.json, "Print the returns as JSON");
}

void declare_report(CLI::App& command, ReportArguments& arguments) {
  command.add_option("DIR", arguments.folders, "A run's folder, or one that holds several seeds")->required();
  command.add_option("--out", arguments.out, "By default report.html: in DIR, or here if there are several")
      ->type_name("FILE");
}

void declare_gradcheck(CLI::App& command, GradcheckArguments& arguments) {
  command.add_option(
      "ALGO", arguments.algorithm,
      "Check this algorithm's losses on real data, or those of this run's folder, and not the ops");
  command.add_option("ENV", arguments.environment, "The environment that the data come from");
  command.add_option("--order", arguments.order, "The highest derivative to check")
      ->check(CLI::Range(1, GradcheckOptions::kMaxOrder))
      ->capture_default_str();
  command.add_option("--set", arguments.settings, "One setting, as for train; may be repeated")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  command.add_option("--device", arguments.device, "cpu or cuda")->type_name("NAME");
  command.add_flag("--json", arguments.json, "Print the results as JSON");
}

void declare_explain(CLI::App& command, ExplainArguments& arguments) {
  command.add_option("DIR", arguments.folder, "The run's folder")->required();
  command.add_flag("--updated", arguments.updated,
                   "Look after one more update, when ratios have moved and clips apply");
  command.add_option("--dot", arguments.dot, "Draw each loss's graph, for Graphviz")->type_name("FILE");
  command.add_flag("--plan", arguments.plan,
                   "List each gradient's program after each of the compiler's passes");
  command.add_option("--device", arguments.device, "cpu or cuda")->type_name("NAME");
  command.add_flag("--json", arguments.json, "Print the findings as JSON");
}

void declare_python(const CLI::App& app, Outside::Flags& flags, EvalArguments& to_eval) {
  for (const char* name : {"train", "eval", "adapt", "report", "gradcheck", "explain"}) {
    CLI::App& command = *app.get_subcommand(name);
    command
        .add_option("--env", flags.environment,
                    "A run's environment, unless it is a registered id with nothing changed")
        ->type_name("ENV");
    command
        .add_option("--workers", flags.workers,
                    "Processes for a Gymnasium environment; by default, as many as pay")
        ->type_name("N");
  }
  for (const char* name : {"train", "report"})
    app.get_subcommand(name)->add_flag("--no-video", flags.skips_video, "Record no episode for the report");
  app.get_subcommand("eval")
      ->add_option("--video", to_eval.video, "Record an episode, as .webm, .mp4 or .gif")
      ->type_name("FILE");
}

/// Words that nothing took are let through the parser, so that the nearest valid one can be named here.
void refuse_leftovers(const CLI::App& app, const CLI::App* command) {
  const std::vector<std::string> leftovers = app.remaining(true);
  if (leftovers.empty()) return;
  const std::string& word = leftovers[0];
  std::vector<std::string> choices;
  if (word.starts_with('-')) {
    for (const CLI::Option* option : (command != nullptr ? *command : app).get_options()) {
      for (const std::string& name : option->get_lnames()) choices.push_back("--" + name);
    }
    const bool takes_settings = command != nullptr && command->get_name() == "train";
    fail<InputError>(unknown_name("flag", word, choices),
                     takes_settings ? " A setting is given as --set KEY=VALUE." : "");
  }
  if (command != nullptr)
    fail<InputError>("unexpected argument '", word, "'; see ", app.get_name(), ' ', command->get_name(),
                     " --help");
  for (const CLI::App* known : app.get_subcommands({})) choices.push_back(known->get_name());
  throw InputError(unknown_name("command", word, choices));
}

int run(int argc, char** argv, const Host& host) {
  CLI::App app("Trains small reinforcement-learning agents.", host.name);
  app.set_version_flag("--version", PULLBACK_VERSION);
  app.allow_extras()->require_subcommand(0, 1);
  TrainArguments to_train;
  EvalArguments to_eval;
  ExportArguments to_export;
  AdaptArguments to_adapt;
  ReportArguments to_report;
  GradcheckArguments to_check;
  ExplainArguments to_explain;
  app.add_subcommand("list", "Show the algorithms, environments and devices");
  declare_train(*app.add_subcommand("train", "Train an agent"), to_train);
  declare_eval(*app.add_subcommand("eval", "Score a run"), to_eval);
  declare_export(*app.add_subcommand("export", "Write a run's policy for use elsewhere"), to_export);
  declare_adapt(*app.add_subcommand("adapt", "Adapt a meta-learner's policy to a task"), to_adapt);
  declare_report(*app.add_subcommand("report", "Draw a run, or compare several, in one HTML file"),
                 to_report);
  declare_gradcheck(*app.add_subcommand("gradcheck", "Check derivatives against finite differences"),
                    to_check);
  declare_explain(*app.add_subcommand("explain", "Show where a run's gradients go, and where they are lost"),
                  to_explain);
  if (host.has_python) declare_python(app, host.outside.flags, to_eval);
  // An unset shell variable gives an empty word, which must not pass for an option that was left out.
  for (int i = 1; i < argc; ++i) {
    if (*argv[i] == '\0') fail<InputError>("the argument after '", argv[i - 1], "' is empty");
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kDone : kBadInput;
  }
  refuse_leftovers(app, app.get_subcommands().empty() ? nullptr : app.get_subcommands()[0]);

  if (app.got_subcommand("train")) return train(to_train, host);
  if (!host.ranks.is_first()) return kDone;
  if (app.got_subcommand("list")) return list(host);
  if (app.got_subcommand("eval")) return eval(to_eval, host);
  if (app.got_subcommand("export")) return export_policy(to_export);
  if (app.got_subcommand("adapt")) return adapt(to_adapt, host);
  if (app.got_subcommand("report")) return report(to_report, host);
  if (app.got_subcommand("gradcheck")) return gradcheck(to_check, host);
  if (app.got_subcommand("explain")) return explain(to_explain, host);
  std::cerr << app.help();
  return kBadInput;
}

}  // namespace
}  // namespace pullback::cli

int pullback::command_line(int argc, char** argv, const Program& program) {
  const Ranks& ranks = program.ranks;
  const bool is_own = !program.environments.empty() || !program.algorithms.empty();
  Outside nothing;
  const cli::Host host{is_own && argc > 0 ? std::filesystem::path(argv[0]).filename().string() : "pullback",
                       program.cuda, ranks, program.outside != nullptr ? *program.outside : nothing,
                       program.outside != nullptr};
  if (!ranks.is_first()) {
    for (std::ostream* stream : {&std::cout, &std::cerr}) stream->setstate(std::ios::badbit);
  }
  try {
    int status = cli::kDone;
    ranks.together([&] {
      std::ranges::for_each(program.environments, register_environment);
      std::ranges::for_each(program.algorithms, register_algorithm);
      for (const Preset& added : program.presets) {
        register_preset(added);
        // A slip in a name would otherwise leave it silently unused.
        try {
          find_algorithm(added.algorithm.substr(0, added.algorithm.find(' ')));
          built_in_environment(added.environment);
        } catch (const InputError& error) {
          fail<InputError>("this program has a preset for an ", error.what());
        }
      }
      for (const char* word : std::span(argv, argc).subspan(argc > 0 ? 1 : 0)) {
        if (std::filesystem::path(word).string() != word)  // As with MinGW's GCC 12
          fail<InputError>("this build's C++ library would garble '", word, "' as a path; keep to ASCII");
      }
      require_same(ranks, "their versions", PULLBACK_VERSION);
      require_same(ranks, "their arguments", join({argv + 1, argv + argc}, "\n"));
      try {
        status = cli::run(argc, argv, host);
      } catch (...) {
        host.outside.translate_error();
        throw;
      }
    });
    if (ranks.is_first() && !std::cout.flush()) fail("cannot write to standard output");
    return status;
  } catch (const Interrupted&) {
    std::cerr << host.name << ": interrupted before training began\n";
    return cli::kInterrupted;
  } catch (const std::bad_alloc&) {
    std::cerr << host.name << ": out of memory\n";
    return cli::kFailed;
  } catch (const std::exception& error) {
    std::cerr << host.name << ": " << error.what() << '\n';
    return dynamic_cast<const InputError*>(&error) != nullptr ? cli::kBadInput : cli::kFailed;
  }
}
