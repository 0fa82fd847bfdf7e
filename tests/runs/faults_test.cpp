// Fails, or kills, a run at each call by which it changes the disk. The linker sends those calls through
// here.
#include <fcntl.h>

#include <pullback/engine/support/names.h>
#include <pullback/runs/files/checkpoint.h>
#include <pullback/runs/seeds.h>
#include <pullback/tests/runs/scratch.h>
#include <pullback/tests/runs/short_run.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {

namespace fs = std::filesystem;

int real_open(const char* path, int flags, mode_t mode) __asm__("__real_open");
ssize_t real_write(int descriptor, const void* bytes, size_t count) __asm__("__real_write");
int real_rename(const char* from, const char* to) __asm__("__real_rename");
int real_ftruncate(int descriptor, off_t size) __asm__("__real_ftruncate");

int watched_open(const char* path, int flags, mode_t mode) __asm__("__wrap_open");
ssize_t watched_write(int descriptor, const void* bytes, size_t count) __asm__("__wrap_write");
int watched_fsync(int descriptor) __asm__("__wrap_fsync");
int watched_rename(const char* from, const char* to) __asm__("__wrap_rename");
int watched_ftruncate(int descriptor, off_t size) __asm__("__wrap_ftruncate");

namespace {

struct Call {
  std::string kind, file;  ///< The file's name alone
};

/// Sees each call before it is made, and returns the error that it is to fail with, or 0.
using Witness = std::function<int(const Call&)>;

Witness& witness() {
  static Witness current;
  return current;
}

bool fails(const char* kind, const fs::path& file) {
  const int error = witness() ? witness()({kind, file.filename()}) : 0;
  errno = error;
  return error != 0;
}

fs::path path_of(int descriptor) { return fs::read_symlink(text("/proc/self/fd/", descriptor)); }

}  // namespace

int watched_open(const char* path, int flags, mode_t mode) {
  return (flags & O_CREAT) != 0 && fails("create", path) ? -1 : real_open(path, flags, mode);
}

// Every second write stops halfway, as the last one before a disk is full does.
ssize_t watched_write(int descriptor, const void* bytes, size_t count) {
  static bool is_short = false;
  if (fails("write", path_of(descriptor))) return -1;
  is_short = !is_short;
  return real_write(descriptor, bytes, is_short ? count / 2 : count);
}

int watched_fsync(int descriptor) { return fails("sync", path_of(descriptor)) ? -1 : 0; }
int watched_rename(const char* from, const char* to) {
  return fails("rename", to) ? -1 : real_rename(from, to);
}
int watched_ftruncate(int descriptor, off_t size) {
  return fails("cut", path_of(descriptor)) ? -1 : real_ftruncate(descriptor, size);
}

namespace {

/// A run that starts from another's weights, and saves after each of its two iterations.
class Faults : public InScratchFolder {
 protected:
  void SetUp() override {
    InScratchFolder::SetUp();
    config_.set_all({"steps=128", "log_every=1", "checkpoint_seconds=0", "seed=1"});
    create_run(short_run("ppo"), "parent", {}, {});
    start("unbroken");
  }

  Progress start(const fs::path& folder) const { return start_run(config_, folder, "parent", {}).progress; }

  static void watching(const Witness& watch, const std::function<void()>& action) {
    const std::unique_ptr<Witness, void (*)(Witness*)> scope(&(witness() = watch),
                                                             [](Witness* set) { *set = {}; });
    action();
  }

  /// Does what a user would: resumes if there is a config, and otherwise gives the same command again.
  testing::AssertionResult recovers(const fs::path& folder) const {
    exists(folder / "config.toml") ? void(resume_run(run_config(folder), folder, {})) : void(start(folder));
    if (files_in(folder) != files_in("unbroken"))
      return testing::AssertionFailure() << join(files_in(folder));
    return same_run("unbroken", folder);
  }

  static std::vector<std::string> files_in(const fs::path& folder) {
    std::vector<std::string> names;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder))
      names.push_back(entry.path().filename());
    std::ranges::sort(names);
    return names;
  }

  Config config_ = short_run("ppo");
};

using AtLength = Faults;

TEST_F(Faults, EachFileIsOnTheDiskBeforeAnythingReliesOnIt) {
  std::vector<std::string> calls;
  const auto record = [&](const Call& call) {
    if (const std::string words = call.kind + ' ' + call.file; calls.empty() || calls.back() != words)
      calls.push_back(words);
    return 0;
  };
  watching(record, [&] { start("run"); });
  const auto replaced = [](const std::string& file) {
    return text("create ", file, ".partial, write ", file, ".partial, sync ", file, ".partial, rename ", file,
                ", sync run");
  };
  const std::string checkpoint = replaced("checkpoint.safetensors"),
                    iteration =
                        join({"write metrics.csv, write timing.csv, sync metrics.csv",
                              replaced("best.safetensors"), replaced("unscored.safetensors"), checkpoint});
  const std::string expected =
      join({"sync " + fs::current_path().filename().string(), checkpoint, replaced("config.toml"),
            "create metrics.csv, create timing.csv", iteration, iteration});
  EXPECT_EQ(join(calls).substr(0, expected.size()), expected);

  calls.clear();
  watching(record, [&] { resume_run(config_, "run", {}); });
  EXPECT_EQ(join(calls), "") << "a finished run is left alone";
}

TEST_F(Faults, ACallThatASignalInterruptsIsMadeAgain) {
  int calls = 0;
  watching(
      [&](const Call& call) {
        return (call.kind == "write" || call.kind == "sync") && ++calls % 2 == 0 ? EINTR : 0;
      },
      [&] { start("run"); });
  EXPECT_TRUE(same_run("unbroken", "run"));
}

TEST_F(Faults, AFileThatCannotBeResizedIsNamed) {
  create_run(config_, "run", "parent", {});
  write("run/metrics.csv", "steps\n64\n");
  const auto refuse_cut = [](const Call& call) { return call.kind == "cut" ? EIO : 0; };
  EXPECT_TRUE(throws([&] { watching(refuse_cut, [&] { resume_run(config_, "run", {}); }); },
                     {"run/metrics.csv", "Input/output error"}));
  EXPECT_TRUE(recovers("run"));
  EXPECT_TRUE(
      throws([&] { watching(refuse_cut, [] {
                     start_run({"ddpg", "Pendulum-v1"}, "holes", {}, {});
                   }); },
             {"holes/checkpoint.safetensors", "Input/output error"}));
}

TEST_F(AtLength, AFailureAtAnyCallNamesThePathAndTheCauseAndLosesNothing) {
  const std::map<std::string, int> errors{
      {"create", EROFS}, {"write", ENOSPC}, {"sync", EIO}, {"rename", EACCES}};
  int calls = 0;
  watching([&](const Call&) { return ++calls, 0; }, [&] { start("counted"); });
  ASSERT_GE(calls, 40);

  for (int failing = 0; failing < calls; ++failing) {
    const fs::path folder = text("run-", failing), checkpoint = checkpoint_path(folder);
    Call failed;
    std::string saved, message;
    const auto fail_once = [&, seen = 0](const Call& call) mutable {
      if (seen++ != failing) return 0;
      failed = call;
      if (exists(checkpoint)) saved = contents(checkpoint);
      return errors.at(call.kind);
    };
    try {
      watching(fail_once, [&] { message = start(folder).warnings.at(0); });
      // Only the report and the evaluation may fail without failing the run.
      const std::string_view warning = message.starts_with("the run has")
                                           ? "the run has no new report: "
                                           : "the run's policies were not evaluated: ";
      ASSERT_TRUE(message.starts_with(warning)) << message;
      message.erase(0, warning.size());
    } catch (const Error& error) {
      message = error.what();
    }
    SCOPED_TRACE(text(failed.kind, ' ', failed.file, ": ", message));
    const bool is_file = failed.file.find('.') != std::string::npos;
    EXPECT_TRUE(
        message.starts_with("cannot write " + absolute(is_file ? folder / failed.file : folder).string()));
    EXPECT_NE(message.find(std::generic_category().message(errors.at(failed.kind))), std::string::npos);
    EXPECT_EQ(exists(checkpoint) ? contents(checkpoint) : "", saved);
    EXPECT_EQ(join(files_in(folder)).find(".partial"), std::string::npos);
    EXPECT_TRUE(recovers(folder));
  }
}

TEST_F(AtLength, AKillBeforeAnyCallLeavesAFolderThatEndsTheSame) {
  int kills = 0;
  watching([&](const Call&) { return fs::copy("run", text("killed-", kills++)), 0; }, [&] { start("run"); });
  ASSERT_GE(kills, 40);
  for (int kill = 0; kill < kills; ++kill) EXPECT_TRUE(recovers(text("killed-", kill))) << "at call " << kill;
}

TEST_F(AtLength, AKillWhileSeedsAreCreatedLosesNoSeed) {
  const auto create = [&](const fs::path& folder) {
    create_seeds(run_config("unbroken"), 2, folder, "parent", {});
  };
  const auto resume = [](const fs::path& folder) { resume_seeds(folder, [](Config&) {}, {}); };
  int kills = 0;
  watching(
      [&](const Call&) { return fs::copy("run", text("killed-", kills++), fs::copy_options::recursive), 0; },
      [&] { create("run"); });
  resume("run");
  ASSERT_GE(kills, 30);
  for (int kill = 0; kill < kills; ++kill) {
    const fs::path folder = text("killed-", kill);
    if (seed_folders(folder).empty()) create(folder);
    resume(folder);
    EXPECT_EQ(join(files_in(folder)), "report.html, seed-1, seed-2") << folder;
    EXPECT_TRUE(same_run("unbroken", folder / "seed-1"));
    EXPECT_TRUE(same_run("run/seed-2", folder / "seed-2"));
  }
}

TEST_F(Faults, AKillWhileSeedsAreExtendedLeavesNoneWithTheOldTotal) {
  resume_seeds(create_seeds(run_config("unbroken"), 2, "run", {}, {}), [](Config&) {}, {});
  int configs = 0;
  const auto keep_state_between_configs = [&](const Call& call) {
    if (call.kind != "create" || call.file != "config.toml.partial" || ++configs != 2) return 0;
    return fs::copy("run", "killed", fs::copy_options::recursive), 0;
  };
  watching(keep_state_between_configs,
           [] { resume_seeds("run", [](Config& config) { config.steps = 192; }, {}); });
  resume_seeds("killed", [](Config&) {}, {});
  for (const char* seed : {"killed/seed-1", "killed/seed-2"}) EXPECT_EQ(run_config(seed).steps, 192);
}

TEST_F(Faults, AKillBeforeTheSeedsReportDoesNotLeaveAnEarlierOne) {
  const auto extend = [](Config& config) { config.steps = 192; };
  resume_seeds(create_seeds(run_config("unbroken"), 2, "run", {}, {}), [](Config&) {}, {});
  const auto keep_last_state = [](const Call& call) {
    if (call.kind != "create" || call.file != "report.html.partial") return 0;
    fs::remove_all("killed");
    return fs::copy("run", "killed", fs::copy_options::recursive), 0;
  };
  watching(keep_last_state, [&] { resume_seeds("run", extend, {}); });
  const std::string unbroken = contents("run/report.html");
  fs::remove_all("run");
  fs::rename("killed", "run");
  resume_seeds("run", extend, {});
  EXPECT_TRUE(contents("run/report.html") == unbroken);
}

}  // namespace
}  // namespace pullback::test
