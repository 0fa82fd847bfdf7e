#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include <gtest/gtest.h>

namespace pullback::test {

/// Runs each test in an empty working folder of its own.
class InScratchFolder : public testing::Test {
 protected:
  void SetUp() override {
    std::string name = testing::TempDir() + "pullback-XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    std::filesystem::current_path(scratch_ = name);
  }
  void TearDown() override {
    std::filesystem::current_path(previous_);
    remove_all(scratch_);
  }

 private:
  std::filesystem::path previous_ = std::filesystem::current_path(), scratch_;
};

inline std::string contents(const std::filesystem::path& file) {
  std::ifstream in(file, std::ios::binary);
  EXPECT_TRUE(in.is_open()) << file;
  return {std::istreambuf_iterator<char>(in), {}};
}

inline const char* write(const char* file, const std::string& bytes) {
  std::ofstream(file, std::ios::binary) << bytes;
  return file;
}

/// Whether two runs' folders hold the same bytes.
inline testing::AssertionResult same_run(const std::filesystem::path& a, const std::filesystem::path& b) {
  for (const char* file : {"metrics.csv", "checkpoint.safetensors", "best.safetensors"}) {
    if (contents(a / file) != contents(b / file)) return testing::AssertionFailure() << file << " differs";
  }
  return testing::AssertionSuccess();
}

}  // namespace pullback::test
