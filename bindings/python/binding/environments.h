#pragma once

#include <pullback/bindings/python/binding/binding.h>
#include <pullback/envs/any_environment.h>

namespace pullback::python {

/// Environments that Python plays. Those that are made together are one batch, and as the first is reset,
/// `open` is called with their number for a `Batch` of pullback/_table.py.
detail::MakeEnvironment from_batches(Spec spec, std::function<nb::object(int64_t)> open);

}  // namespace pullback::python
