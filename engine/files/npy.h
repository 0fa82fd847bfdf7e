#pragma once

#include <cstdint>
#include <iosfwd>
#include <vector>

// Vectors in NumPy's .npy format.
namespace pullback {

/// Takes every version of the format, and floats or integers of any size and byte order. Throws `InputError`
/// unless it holds `count` of them along one axis.
std::vector<double> read_npy(std::istream& in, int64_t count);
void write_npy(std::ostream& out, const std::vector<float>& values);

}  // namespace pullback
