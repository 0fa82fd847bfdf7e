#pragma once

#include <string_view>

namespace pullback {

/// Whether an object's bytes refer to memory of this process, by a pointer, a reference or a handle. It goes
/// by the words that would be valid addresses, so it is evidence and no proof: nothing unsafe may rest on a
/// no.
bool holds_address(std::string_view bytes);

}  // namespace pullback
