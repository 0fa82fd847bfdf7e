#include <cmath>

#include <sys/stat.h>
#include <unistd.h>

#include <pullback/engine/files/checksum.h>
#include <pullback/engine/files/files.h>
#include <pullback/engine/files/read_tensors.h>
#include <pullback/engine/files/safetensors.h>
#include <pullback/engine/files/tensor_reader.h>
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

TEST_F(TensorFiles, LongRunsOfZerosSurviveAnywhere) {
  for (const int64_t filled : {0, 1, 1024, 29'999}) {
    const Tensor tailed = cast(arange(30'000) < filled, DType::float32);
    TensorFile{{{"a", tailed}, {"b", ones({1})}, {"c", 1 - tailed}, {"d", tailed}}}.save(path_);
    const Tensors loaded = TensorFile::load(path_).tensors;
    EXPECT_TRUE(identical(loaded["a"], tailed) && identical(loaded["d"], tailed)) << filled;
    EXPECT_TRUE(identical(loaded["c"], 1 - tailed)) << filled;
  }
}

TEST_F(TensorFiles, TheBytesAreThoseOfTheFormat) {
  const std::string x = entry("x", "I32", "[2]", 0, 8), data("\x01\0\0\0\xFE\xFF\xFF\xFF", 8);
  EXPECT_TRUE(same_bits(load(framed('{' + x + '}', data)).tensors["x"], tensor({1, -2})));
  TensorFile{{{"x", tensor({1, -2})}}}.save(path_);
  // The sums are from Python's zlib.crc32.
  EXPECT_EQ(contents(),
            framed(R"({"__metadata__":{"header_crc32":"61fecc1d","data_crc32":"cf8f9871"},)" + x + "}       ",
                   data));
}

TEST_F(TensorFiles, HalfPrecisionIsReadAsFloat32) {
  const auto read = [&](const char* type, const std::string& data) {
    return load(framed('{' + entry("x", type, "[4]", 0, 8) + '}', data)).tensors["x"];
  };
  EXPECT_TRUE(same_bits(read("F16", {"\x00\xC1\xFF\x7B\x01\x00\x00\xFC", 8}),
                        tensor({-2.5F, 65504.0F, 0x1p-24F, -HUGE_VALF})));
  EXPECT_TRUE(same_bits(read("BF16", {"\x20\xC0\x80\x3F\x00\x80\x80\x7F", 8}),
                        tensor({-2.5F, 1.0F, -0.0F, HUGE_VALF})));
}

TEST(Checksum, IsTheStandardCrc32HoweverTheBytesAreDivided) {
  const std::string_view bytes = "The quick brown fox jumps over the lazy dog";
  for (size_t cut = 0; cut <= bytes.size(); ++cut)
    EXPECT_EQ(checksum(bytes.substr(cut), checksum(bytes.substr(0, cut))), 0x414FA339) << cut;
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
  EXPECT_TRUE(refuses(framed(std::string(safetensors::kMaxHeaderBytes + 1, ' ')), "over the limit"));
  EXPECT_TRUE(refuses(one(R"("[[[[\"[[[[":{})", ""), "dtype"));
  EXPECT_TRUE(refuses(one(R"("x":{})", ""), "dtype"));
  EXPECT_TRUE(refuses(one(R"("__metadata__":{"a":1})", ""), "string"));
  EXPECT_TRUE(refuses(one(entry("x", "I16", "[1]", 0, 2), "ab"), "I16"));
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

TEST_F(TensorFiles, EveryCutAndEveryFlippedBitIsRefused) {
  TensorFile{{{"a", ones({2, 3})}, {"b", arange(2)}}, {{"k", "v"}}}.save(path_);
  const std::string sound = contents();
  const auto is_refused = [](const std::string& bytes) {
    return throws<InputError>([&] { TensorReader(std::as_bytes(std::span(bytes))).verify(); },
                              {"not a sound"});
  };
  ASSERT_FALSE(is_refused(sound));
  for (size_t at = 0; at < sound.size(); ++at) {
    EXPECT_TRUE(refuses(sound.substr(0, at), "")) << "cut at " << at;
    for (int bit = 0; bit < 8; ++bit) {
      std::string damaged = sound;
      damaged[at] = static_cast<char>(damaged[at] ^ 1 << bit);
      EXPECT_TRUE(is_refused(damaged)) << "bit " << bit << " of byte " << at;
    }
  }
}

TEST_F(TensorFiles, ADamagedOneFillsNoVariable) {
  TensorFile{{{"a", ones({2})}, {"b", ones({2})}}}.save(path_);
  std::string damaged = contents();
  damaged.back() ^= 1;
  TensorReader reader(std::as_bytes(std::span(damaged)));
  const Variables targets = variables({{"a", zeros({2})}});
  EXPECT_TRUE(throws<InputError>([&] { read_into(reader, targets); }, {"checksum"}));
  EXPECT_TRUE(identical(targets["a"], zeros({2})));
}

TEST_F(TensorFiles, AFolderHasOneHolderAtATime) {
  {
    const FolderLock held(folder_);
    EXPECT_TRUE(
        throws<InputError>([&] { const FolderLock second(folder_ / "."); }, {folder_.native(), "locked"}));
  }
  const FolderLock again(folder_);
  EXPECT_TRUE(is_empty(folder_));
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
  TensorReader reader(path);

  EXPECT_TRUE(throws(
      [&] {
        read_into(reader, {{"large", targets["large"]}, {"small", targets["large"]}});
      },
      {"'small'", "float64[2]"}));
  EXPECT_TRUE(throws(
      [&] {
        read_into(reader, {{"large", targets["large"]}, {"other", targets["small"]}});
      },
      {"other"}));
  EXPECT_EQ(max(targets["large"]).item(), 0);
  read_into(reader, targets);
  EXPECT_TRUE(identical(targets["large"], large));
  EXPECT_TRUE(identical(targets["small"], small));
  EXPECT_EQ(read_tensors(reader, "sm").names(), std::vector<std::string>{"all"});
  std::filesystem::remove(path);
}

}  // namespace
}  // namespace pullback::test
