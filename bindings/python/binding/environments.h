#pragma once

#include <pullback/bindings/python/binding/binding.h>
#include <pullback/envs/envs.h>

namespace pullback::python {

/// Environments that Python plays. Those that are made together are one batch, and as the first is reset,
/// `open` is called with their number for a `Batch` of pullback/_table.py.
detail::MakeEnvironment from_batches(Spec spec, std::function<nb::object(int64_t)> open);

/// From a `Members` of pullback/_tensor_env.py.
EnvironmentType from_tensors(const Spec& spec, nb::handle members);

}  // namespace pullback::python
