#pragma once

#include <pullback/autodiff/check/search.h>

namespace pullback::check {

/// Compares a site's gradient with the compiled one, and writes the error and any failure into the result.
void compare_compiled(const Probe& probe, Search& search, const Site& site, Gradcheck& result);

}  // namespace pullback::check
