#pragma once

#include <pullback/bindings/python/binding/binding.h>
#include <pullback/envs/envs.h>

namespace pullback::python {

/// Makes environments that are played in Python. The result may be used without the GIL.
detail::MakeEnvironment from_players(Spec spec, std::function<nb::object()> make_player, bool is_remote);

}  // namespace pullback::python
