#include <pullback/algos/support/packing.h>
#include <pullback/engine/files/read_tensors.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/support/counts.h>
#include <pullback/runs/files/run_state.h>
#include <pullback/runs/folder.h>

namespace pullback {
namespace {

constexpr std::string_view kScores = "scores.";
constexpr const char* kCutShort = "total_cut_short";

void operator+=(Episodes& total, const Episodes& more) {
  total = {total.count + more.count, total.total_return + more.total_return,
           total.total_length + more.total_length};
}

Tensors counts_of(const RunState& state) {
  const auto named = [](const Episodes& episodes) -> Tensors {
    return {{"count", tensor(episodes.count)},
            {"total_return", tensor(episodes.total_return)},
            {"total_length", tensor(episodes.total_length)}};
  };
  Tensors all{{"steps", tensor(state.steps + state.pending_steps)},
              {"pending_steps", tensor(state.pending_steps)},
              {"updates", tensor(state.updates)},
              {"logged_steps", tensor(state.logged_steps)},
              {"rows", tensor(state.rows)},
              {"mean_return", tensor(state.mean_return.value_or(std::nan("")))}};
  all.add_all(named(state.unlogged), "unlogged.");
  all.add_all(named(state.unscored), "unscored.");
  return all;
}

}  // namespace

void RunState::count(const Episodes& ended, bool are_to_be_scored) {
  unlogged += ended;
  if (are_to_be_scored) unscored += ended;
}

Tensors RunState::save() const {
  Tensors all = counts_of(*this);
  all.add_all(Packer::pack(scores), std::string(kScores));
  if (total_cut_short > 0) all.add(kCutShort, tensor(total_cut_short));
  return all;
}

// State version 1 has neither scores nor pending steps.
RunState RunState::load(const Tensors& saved) {
  Tensors counts;
  for (const auto& [name, value] : saved) {
    if (!name.starts_with(kScores) && name != kCutShort) counts.add(name, value);
  }
  if (!counts.contains("pending_steps")) counts.add("pending_steps", tensor<int64_t>(0));
  assign(variables(counts_of({})), counts);  // Checks every name, type and shape.
  const auto count = [&](const std::string& name, int64_t most = INT64_MAX / 2) {
    const int64_t value = counts[name].data<int64_t>()[0];
    if (value < 0 || value > most) fail("'", name, "' is not a count");
    return value;
  };
  const auto episodes = [&](const std::string& name) {
    return Episodes{count(name + ".count"), counts[name + ".total_return"].item(),
                    counts[name + ".total_length"].item()};
  };
  const int64_t steps = count("steps"), pending = count("pending_steps", steps);
  const double last = counts["mean_return"].item();
  const Tensors scores = saved.under(kScores);
  return {.steps = steps - pending,
          .pending_steps = pending,
          .updates = count("updates"),
          .logged_steps = count("logged_steps"),
          .rows = count("rows"),
          .mean_return = std::isnan(last) ? std::nullopt : std::optional(last),
          .unlogged = episodes("unlogged"),
          .unscored = episodes("unscored"),
          .scores = scores.size() > 0 ? Packer::unpack<ScoreRecord>(scores) : ScoreRecord(),
          .total_cut_short = saved.contains(kCutShort) ? as_count(saved[kCutShort].item()) : 0,
          .is_first_version = scores.size() == 0};
}

std::optional<RunState> saved_run_state(const std::filesystem::path& folder) {
  try {
    TensorReader file(checkpoint_path(folder));
    return RunState::load(read_tensors(file, "run."));
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace pullback
