#include <pullback/engine/rng.h>
#include <pullback/engine/support/stream_key.h>
#include <pullback/tests/report/pages.h>

namespace pullback::test {
namespace {

using Comparison = InScratchFolder;
using nlohmann::json;
using Folders = std::vector<std::filesystem::path>;

std::string config_of(int seed, const char* lr = "0.1", const char* algorithm = "ppo") {
  return text("algorithm = \"", algorithm, "\"\nenvironment = \"python.Mine\"\nseed = ", seed,
              "  # a = b\nlr = ", lr, '\n');
}

json compared(const Folders& folders) {
  write_report(folders, "page.html");
  return data_in("page.html", "groups");
}

std::vector<std::string> labels_of(const Folders& folders) {
  std::vector<std::string> labels;
  for (const json& group : compared(folders)) labels.push_back(group["label"]);
  return labels;
}

TEST_F(Comparison, GivesSeedsAMeanAndABand) {
  make_run("all/seed-1", "steps,return\n10,1\n20,2\n30,3\n", config_of(1));
  make_run("all/seed-2", "steps,return\n10,3\n30,9\n", "\xEF\xBB\xBF" + config_of(2).insert(17, "\r"));
  make_run("all/seed-3", "steps,return\n10,8\n", config_of(3));
  const json groups = compared({"all", "all/../all/seed-1"});
  ASSERT_EQ(groups.size(), 1);
  EXPECT_EQ(groups[0]["steps"], json({10, 20, 30}));
  // The margins are 4.30265 sqrt(13 / 3), and 12.7062 times 2 and 3.
  EXPECT_EQ(groups[0]["metrics"][0], json::parse(R"({"name": "return", "mean": [4, 4, 6], "low": [1, 2, 3],
                                                     "high": [8, 6, 9], "count": [3, 2, 2],
                                                     "margin": [8.95669, 25.4124, 38.1186]})"));
  // The finals are 3, 9 and 8, whose variance is 31/3. Student's t with two degrees of freedom is 4.3027.
  EXPECT_NEAR(groups[0]["score"]["last"].get<double>(), 20.0 / 3, 1e-5);
  EXPECT_NEAR(groups[0]["score"]["margin"].get<double>(), 4.3027 * std::sqrt(31.0 / 9), 1e-3);
}

TEST_F(Comparison, TakesAProgramsOwnRunsAsSeedsByTheirFolders) {
  for (const char* run : {"a/seed-1", "a/seed-2", "a/seed-10", "b/seed-3"})
    make_run(run, "steps,return\n10,1\n");
  const json groups = compared({"a", "b"});
  ASSERT_EQ(groups.size(), 2);
  EXPECT_EQ(groups[0]["count"], 3);
  EXPECT_EQ(groups[0]["runs"][2]["seed"], "10");
}

TEST_F(Comparison, LabelsGroupsByWhatDiffers) {
  const std::string rows = "steps,return\n10,1\n";
  make_run("a", rows, config_of(1));
  make_run("a2", rows, config_of(2));
  make_run("again", rows, config_of(1));
  make_run("fast", rows, config_of(1, "[0.5, 0]"));
  make_run("td3", rows, config_of(1, "0.2", "td3"));
  make_run("own", rows);
  make_run("own2", rows);
  using Labels = std::vector<std::string>;
  EXPECT_EQ(labels_of({"a", "fast", "a2"}), (Labels{"lr = 0.1", "lr = [0.5, 0]"}));
  EXPECT_EQ(labels_of({"a", "td3"}), (Labels{"ppo", "td3"}));
  EXPECT_EQ(labels_of({"a", "fast", "td3"}), (Labels{"ppo, lr = 0.1", "ppo, lr = [0.5, 0]", "td3"}));
  EXPECT_EQ(labels_of({"a", "again"}), (Labels{"a", "again"}));
  EXPECT_EQ(labels_of({"own", "own2"}), (Labels{"own", "own2"}));
}

TEST_F(Comparison, KeepsNamesAsText) {
  const std::string name = "<!--<script>\"'\\\n\xE2\x80\xA8 \xC3\xA9</script>";
  make_run(name + "\xFF", "steps,</script>\n10,1\n");
  const json group = compared({name + "\xFF"})[0];
  EXPECT_EQ(group["runs"][0]["folder"], name + "\xEF\xBF\xBD");
  EXPECT_EQ(group["metrics"][0]["name"], "</script>");
  EXPECT_EQ(contents("page.html").find("<!--"), std::string::npos);
}

TEST_F(Comparison, ShortensALongNameBetweenItsLetters) {
  // Each letter has four bytes, and the padding moves both cuts over all of them.
  for (const std::string padding : {"", "a", "aa", "aaa"}) {
    std::string name = padding;
    for (int i = 0; i < 50; ++i) name += "\xF0\x9F\x98\x80";
    name += padding;
    make_run("run", text("steps,", name, "\n10,1\n"));
    const std::string shown = compared({"run"})[0]["metrics"][0]["name"];
    const size_t gap = shown.find("...");
    ASSERT_NE(gap, std::string::npos) << shown;
    EXPECT_LT(shown.size(), name.size());
    EXPECT_TRUE(gap > 3 && name.starts_with(shown.substr(0, gap))) << shown;
    EXPECT_TRUE(shown.size() > gap + 6 && name.ends_with(shown.substr(gap + 3))) << shown;
  }
}

TEST_F(Comparison, StaysSmallHoweverLongAndWideTheRuns) {
  const auto table = [](int rows, int columns) {
    Rng rng(stream_key(rows, "table"));
    std::string csv = "steps";
    for (int column = 0; column < columns; ++column) csv += text(",metric", column);
    for (int row = 1; row <= rows; ++row) {
      csv += '\n' + std::to_string(row * 1'000'003LL);
      for (int column = 0; column < columns; ++column)
        csv += ",-0.000" + std::to_string(100'000 + rng.integer(900'000));
    }
    return csv + '\n';
  };
  make_run("long", table(30'000, 2));
  EXPECT_EQ(compared({"long"})[0]["steps"].back(), 30'000 * 1'000'003LL);
  EXPECT_LT(std::filesystem::file_size("page.html"), 100'000);

  const std::string wide = table(32, 70);
  Folders most;
  for (int run = 0; run < 49; ++run)
    make_run(most.emplace_back(text(run)), wide, config_of(run, text(run / 2).c_str()));
  EXPECT_TRUE(throws<InputError>([&] { compared(most); }, {"at most 24"}));
  most.pop_back();
  EXPECT_EQ(compared(most)[23]["metrics_left_out"], 6);
  EXPECT_LT(std::filesystem::file_size("page.html"), 1'000'000);
}

TEST_F(Comparison, RefusesWhatIsNoRunAndNeverOverwritesOne) {
  make_run("run", "steps,return\n10,1\n", config_of(1));
  std::filesystem::create_directory("empty");
  std::filesystem::create_directory_symlink("run", "alias");
  const auto refused = [](const Folders& folders, const char* file, std::string_view cause) {
    return throws<InputError>([&] { write_report(folders, file); }, {cause});
  };
  EXPECT_TRUE(refused({}, "page.html", "at least one run"));
  EXPECT_TRUE(refused({"run", "absent"}, "page.html", "absent is not a run: No such file"));
  EXPECT_TRUE(refused({"empty"}, "page.html", "empty is not a run"));
  EXPECT_TRUE(refused({"run/metrics.csv"}, "page.html", "it is not a folder"));
  EXPECT_TRUE(refused({"run"}, "empty", "empty is a folder"));
  for (const char* file : {"run/metrics.csv", "alias/config.toml", "run/./checkpoint.safetensors"})
    EXPECT_TRUE(refused({"run"}, file, "is part of a run"));
  EXPECT_FALSE(std::filesystem::exists("page.html"));
  EXPECT_EQ(contents("run/metrics.csv"), "steps,return\n10,1\n");
}

}  // namespace
}  // namespace pullback::test
