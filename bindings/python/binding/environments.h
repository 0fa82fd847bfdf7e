#pragma once

#include <pullback/bindings/python/binding/binding.h>
#include <pullback/envs/envs.h>

namespace pullback::python {

/// Environments that Python plays, from a `Source` of pullback/_table.py.
EnvironmentType from_source(const Spec& spec, nb::handle source, int64_t fixed_count);

/// From a `Members` of pullback/_tensor_env.py.
EnvironmentType from_tensors(const Spec& spec, nb::handle members);

}  // namespace pullback::python
