#pragma once

#include <iomanip>

#include <pullback/engine/files/checksum.h>
#include <pullback/kernels/error.h>

// A safetensors file is the header's length as eight bytes, a JSON header, and the tensors' bytes end to end.
// This is what its reader and its writer must agree on.
namespace pullback::safetensors {

constexpr size_t kMaxHeaderBytes = size_t{4} << 20;
constexpr const char* kMetadataKey = "__metadata__";
/// In the order of DType
constexpr std::string_view kTypeCodes[] = {"F32", "F64", "I32", "I64", "BOOL", "U8"};

// A header that pullback wrote opens with the checksum of the rest of itself, which holds that of the data.
constexpr const char *kHeaderSumKey = "header_crc32", *kDataSumKey = "data_crc32";
constexpr std::string_view kOpening = R"({"__metadata__":{"header_crc32":")";
constexpr size_t kSumDigits = 8;

inline std::string digits_of(uint32_t sum) {
  return text(std::hex, std::setfill('0'), std::setw(kSumDigits), sum);
}

inline std::string header_sum(std::string_view header) {
  return digits_of(checksum(header.substr(kOpening.size() + kSumDigits)));
}

}  // namespace pullback::safetensors
