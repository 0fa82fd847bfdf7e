#pragma once

#include <cstdint>
#include <string_view>

namespace pullback {

/// The CRC-32 of zlib and PNG, which any one flipped bit changes. To go on from earlier bytes, pass theirs.
uint32_t checksum(std::string_view bytes, uint32_t so_far = 0);

/// A page of zeros. A replay that is not yet full is mostly such pages, which take little time to sum or
/// save.
std::string_view blank_page();

}  // namespace pullback
