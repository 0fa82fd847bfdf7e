#include <cmath>

#include <sys/stat.h>
#include <unistd.h>

#include <pullback/engine/files.h>
#include <pullback/engine/rng.h>
#include <pullback/engine/tensor_file.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

class TensorFiles : public testing::Test {
 protected:
  TensorFiles() { create_folder(folder_); }
  ~TensorFiles() override { remove_all(folder_); }

  static std::string framed(const std::string& header, const std::string& data = {}) {
    const uint64_t length = header.size();
    return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + data;
  }
  static std::string entry(const char* name, const char* dtype, const char* shape, int begin, int end) {
    return text('"', name, R"(":{"data_offsets":[)", begin, ',', end, R"(],"dtype":")", dtype,
                R"(","shape":)", shape, '}');
  }

  std::string contents() const { return text(open_file(path_).rdbuf()); }
  TensorFile load(const std::string& bytes) const {
    std::ofstream(path_, std::ios::binary) << bytes;
    return TensorFile::load(path_);
  }
  testing::AssertionResult refuses(const std::string& bytes, std::string_view cause) const {
    return throws<InputError>([&] { load(bytes); }, {path_.native(), cause});
  }

  std::filesystem::path folder_ = testing::TempDir() + text("pullback-tensor-files-", getpid());
  std::filesystem::path path_ = folder_ / "tensors.safetensors";
};

TEST_F(TensorFiles, EveryTypeAndShapeSurvivesARoundTrip) {
  const TensorFile saved{{{"flags", tensor({true, false, true})},
                          {"odd \"name\"\n", tensor<float>({-0.0F, NAN, INFINITY}, {3, 1})},
                          {"scalar", tensor(0.1)},
                          {"none", zeros({0, 3}, DType::int32)},
                          {"steps", tensor<int64_t>({INT64_MAX, -1})}},
                         {{"version", "1"}}};
  saved.save(path_);
  const TensorFile loaded = TensorFile::load(path_);
  EXPECT_EQ(loaded.metadata, saved.metadata);
  ASSERT_EQ(loaded.tensors.names(), saved.tensors.names());
  for (const auto& [name, value] : saved.tensors) EXPECT_TRUE(same_bits(loaded.tensors[name], value)) << name;
}

TEST_F(TensorFiles, TheBytesAreThoseOfTheFormat) {
  std::string header = '{' + entry("x", "I32", "[2]", 0, 8) + '}';
  header.append((8 - header.size() % 8) % 8, ' ');
  const std::string bytes = framed(header, std::string("\x01\0\0\0\xFE\xFF\xFF\xFF", 8));
  EXPECT_TRUE(same_bits(load(bytes).tensors["x"], tensor({1, -2})));
  TensorFile{{{"x", tensor({1, -2})}}}.save(path_);
  EXPECT_EQ(contents(), bytes);
}

TEST_F(TensorFiles, MalformedOnesAreRefusedWithThePathAndTheCause) {
  const auto one = [](const std::string& fields, const std::string& data) {
    return framed('{' + fields + '}', data);
  };
  const std::string sound = entry("x", "F32", "[1]", 0, 4);
  EXPECT_TRUE(refuses("", "too short"));
  EXPECT_TRUE(refuses(std::string(16, '\xFF'), "header claims"));
  EXPECT_TRUE(refuses(framed("{"), "parse error"));
  EXPECT_TRUE(refuses(framed("[]"), "array"));
  EXPECT_TRUE(refuses(framed(std::string(100'000, '[')), "nested too deeply"));
  EXPECT_TRUE(refuses(one(R"("x":{})", ""), "dtype"));
  EXPECT_TRUE(refuses(one(R"("__metadata__":{"a":1})", ""), "string"));
  EXPECT_TRUE(refuses(one(entry("x", "F16", "[1]", 0, 2), "ab"), "F16"));
  EXPECT_TRUE(refuses(one(entry("x", "F32", "[-1]", 0, 4), "abcd"), "whole number"));
  EXPECT_TRUE(refuses(one(entry("x", "F32", "[4294967296,4294967296]", 0, 0), ""), "2^40"));
  EXPECT_TRUE(refuses(one(entry("x", "F32", "[2]", 0, 4), "abcd"), "do not fit"));
  EXPECT_TRUE(refuses(one(entry("x", "F32", "[1]", 4, 0), "abcd"), "do not fit"));
  EXPECT_TRUE(refuses(one(entry("x", "BOOL", "[1]", 0, 1), "\x02"), "neither 0 nor 1"));
  EXPECT_TRUE(refuses(one(sound + ',' + entry("y", "F32", "[1]", 0, 4), "abcd"), "does not start"));
  EXPECT_TRUE(refuses(one(sound, "abc"), "holds 3"));
  EXPECT_TRUE(refuses(one(sound, "abcde"), "holds 5"));
  EXPECT_TRUE(throws<InputError>([&] { TensorFile::load(folder_ / "absent"); }, {"absent", "No such file"}));
  EXPECT_TRUE(throws<InputError>([&] { TensorFile::load(folder_); }, {"folder"}));
}

TEST_F(TensorFiles, ADamagedFileIsRefusedOrReadWithinItsBounds) {
  TensorFile{{{"a", ones({2, 3})}, {"b", arange(2)}}, {{"k", "v"}}}.save(path_);
  const std::string sound = contents();
  Rng rng(1);
  for (size_t at = 0; at < sound.size(); ++at) {
    EXPECT_TRUE(refuses(sound.substr(0, at), "")) << "cut at " << at;
    std::string damaged = sound;
    damaged[at] = static_cast<char>(damaged[at] ^ 1 << rng.below(8));
    try {
      int64_t bytes = 0;
      for (const auto& [name, value] : load(damaged).tensors) bytes += value.count() * size_of(value.dtype());
      EXPECT_EQ(bytes, 40);
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): refusing is right too
    }
  }
}

TEST_F(TensorFiles, AFailedWriteLeavesTheOldFileAndNothingElse) {
  TensorFile{{{"x", tensor(1.0)}}}.save(path_);
  const std::string before = contents();
  EXPECT_TRUE(throws([&] { replace_file(path_, [](std::ostream& out) { out << "half", fail("stopped"); }); },
                     {"stopped"}));
  EXPECT_TRUE(throws([&] { TensorFile{{{"\xFF", tensor(1.0)}}}.save(path_); }, {path_.native(), "UTF-8"}));
  EXPECT_TRUE(throws([&] { TensorFile{}.save(folder_ / "absent" / "x"); }, {"cannot write", "absent"}));
  EXPECT_EQ(contents(), before);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder_), {}), 1);
}

TEST_F(TensorFiles, APipeIsNeitherReplacedNorWaitedOn) {
  ASSERT_EQ(mkfifo(path_.c_str(), 0600), 0);
  EXPECT_TRUE(throws<InputError>([&] { TensorFile{}.save(path_); }, {"not a regular file"}));
  EXPECT_TRUE(throws<InputError>([&] { TensorFile::load(path_); }, {"not a regular file"}));
  EXPECT_TRUE(is_fifo(path_));
}

TEST(TensorFilePieces, FillLargeVariablesAndNoneIfOneDoesNotFit) {
  const std::string path = testing::TempDir() + text("pieces-", getpid(), ".safetensors");
  const Tensor large = reshape(arange(210'003, DType::int32), {70'001, 3}), small = tensor({1.0, 2.0});
  TensorFile{{{"large", large}, {"small", small}, {"unused", small}}}.save(path);
  const Variables targets = variables({{"large", zeros_like(large)}, {"small", zeros_like(small)}});

  EXPECT_TRUE(throws(
      [&] {
        TensorFile::load_into(path, {{"large", targets["large"]}, {"small", targets["large"]}});
      },
      {"'small'", "float64[2]"}));
  EXPECT_TRUE(throws(
      [&] {
        TensorFile::load_into(path, {{"large", targets["large"]}, {"other", targets["small"]}});
      },
      {"other"}));
  EXPECT_EQ(max(targets["large"]).item(), 0);
  TensorFile::load_into(path, targets);
  EXPECT_TRUE(identical(targets["large"], large));
  EXPECT_TRUE(identical(targets["small"], small));
  EXPECT_EQ(TensorFile::load(path, [](const std::string& name) { return name == "small"; }).tensors.size(),
            1);
  std::filesystem::remove(path);
}

}  // namespace
}  // namespace pullback::test
