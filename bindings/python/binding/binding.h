#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <pullback/algos/registry.h>
#include <pullback/bindings/python/binding/native_call.h>
#include <pullback/engine/support/hardware.h>
#include <pullback/nn/network.h>
#include <pullback/nn/schedule.h>

// pullback._core passes calls on to the library as they are. NumPy's and Gymnasium's conventions are the
// business of the package around it, and pullback/_core.pyi gives the types.
namespace pullback::python {

namespace nb = nanobind;
using namespace nb::literals;

void bind_tensors(nb::module_& module);
void bind_gradients(nb::module_& module);
void bind_nn(nb::module_& module);
void bind_environments(nb::module_& module);
void bind_agents(nb::module_& module);
void bind_ranks(nb::module_& module);
void bind_runs(nb::module_& module);
void bind_teacher(nb::module_& module);

/// A `numpy.dtype`, and back.
nb::handle numpy_type(DType dtype);
std::optional<DType> find_dtype(nb::handle type);

/// From a function of pullback/_networks.py, or None.
NetworkFactory network_factory(nb::handle make);
/// From a function of pullback/_own_agent.py, or None.
AgentFactory agent_factory(nb::handle make);

/// That of a network from Python, which sees raw observations.
Policy policy_of(const NetworkFactory& make, const Tensors& weights, const Spec& spec);

nb::dict by_name(const std::vector<Metric>& metrics);

template <class T>
std::string printed(const T& value) {
  return text(value);
}

}  // namespace pullback::python

namespace nanobind::detail {

template <>
struct type_caster<pullback::DType> {
  NB_TYPE_CASTER(pullback::DType, const_name("numpy.dtype"))

  bool from_python(handle source, uint32_t, cleanup_list*) noexcept {
    const std::optional<pullback::DType> found = pullback::python::find_dtype(source);
    if (found) value = *found;
    return found.has_value();
  }
  static handle from_cpp(pullback::DType dtype, rv_policy, cleanup_list*) noexcept {
    return pullback::python::numpy_type(dtype).inc_ref();
  }
};

/// Making a shape can throw, which a caster may not, so an argument is converted only as the call is made.
template <>
struct type_caster<pullback::Shape> {
  static constexpr auto Name = const_name("tuple[int, ...]");
  template <class>
  using Cast = pullback::Shape;
  template <class>
  static constexpr bool can_cast() {
    return true;
  }

  bool from_python(handle source, uint32_t flags, cleanup_list* cleanup) noexcept {
    if (extents.from_python(source, flags, cleanup)) return true;
    extents.value.resize(1);  // As in NumPy, one number is the shape of a vector.
    return !PyBool_Check(source.ptr()) && PyIndex_Check(source.ptr()) && try_cast(source, extents.value[0]);
  }
  explicit operator pullback::Shape() const { return pullback::Shape(extents.value); }
  static handle from_cpp(const pullback::Shape& shape, rv_policy, cleanup_list*) noexcept {
    PyObject* all = PyTuple_New(shape.rank());
    for (int axis = 0; all != nullptr && axis < shape.rank(); ++axis)
      PyTuple_SetItem(all, axis, PyLong_FromLongLong(shape.begin()[axis]));
    return all;
  }

  make_caster<std::vector<int64_t>> extents;
};

/// A number, or a pair of the first and the last value.
template <>
struct type_caster<pullback::Schedule> {
  static constexpr auto Name = const_name("float | tuple[float, float]");
  template <class>
  using Cast = pullback::Schedule;
  template <class>
  static constexpr bool can_cast() {
    return true;
  }

  bool from_python(handle source, uint32_t, cleanup_list*) noexcept {
    return try_cast(source, ends) || (try_cast(source, ends.first) && try_cast(source, ends.second));
  }
  explicit operator pullback::Schedule() const { return {ends.first, ends.second}; }

  std::pair<double, double> ends;
};

template <class T>
struct type_caster<pullback::Named<T>> {
  using Entries = make_caster<std::map<std::string, T>>;
  NB_TYPE_CASTER(pullback::Named<T>, Entries::Name)

  // NOLINTNEXTLINE(bugprone-exception-escape): `add` throws only for a repeated name, and a map has none.
  bool from_python(handle source, uint32_t flags, cleanup_list* cleanup) noexcept {
    Entries entries;
    if (!entries.from_python(source, flags, cleanup)) return false;
    for (const auto& [name, entry] : entries.value) value.add(name, entry);
    return true;
  }
  static handle from_cpp(const pullback::Named<T>& named, rv_policy, cleanup_list* cleanup) noexcept {
    return Entries::from_cpp(named, rv_policy::copy, cleanup);
  }
};

}  // namespace nanobind::detail
