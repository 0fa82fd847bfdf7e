#include <pullback/algos/parts/packing.h>
#include <pullback/engine/files/read_tensors.h>
#include <pullback/engine/ops.h>
#include <pullback/runs/files/ledger.h>
#include <pullback/runs/folder.h>

namespace pullback {
namespace {

constexpr std::string_view kScores = "scores.";

void operator+=(Episodes& total, const Episodes& more) {
  total = {total.count + more.count, total.total_return + more.total_return,
           total.total_length + more.total_length};
}

Tensors counts_of(const Ledger& ledger) {
  const auto named = [](const Episodes& episodes) -> Tensors {
    return {{"count", tensor(episodes.count)},
            {"total_return", tensor(episodes.total_return)},
            {"total_length", tensor(episodes.total_length)}};
  };
  Tensors all{{"steps", tensor(ledger.steps + ledger.pending_steps)},
              {"pending_steps", tensor(ledger.pending_steps)},
              {"updates", tensor(ledger.updates)},
              {"logged_steps", tensor(ledger.logged_steps)},
              {"rows", tensor(ledger.rows)},
              {"mean_return", tensor(ledger.mean_return.value_or(std::nan("")))}};
  all.add_all(named(ledger.unlogged), "unlogged.");
  all.add_all(named(ledger.unscored), "unscored.");
  return all;
}

}  // namespace

void Ledger::count(const Episodes& ended, bool are_to_be_scored) {
  unlogged += ended;
  if (are_to_be_scored) unscored += ended;
}

Tensors Ledger::save() const {
  Tensors all = counts_of(*this);
  all.add_all(Packer::pack(scores), std::string(kScores));
  return all;
}

// State version 1 has neither scores nor pending steps.
Ledger Ledger::load(const Tensors& saved) {
  Tensors counts;
  for (const auto& [name, value] : saved) {
    if (!name.starts_with(kScores)) counts.add(name, value);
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
          .is_first_version = scores.size() == 0};
}

std::optional<Ledger> saved_ledger(const std::filesystem::path& folder) {
  try {
    TensorReader file(checkpoint_path(folder));
    return Ledger::load(read_tensors(file, "run."));
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace pullback
