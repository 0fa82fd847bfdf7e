#include <nanobind/ndarray.h>

#include <pullback/bindings/python/binding/binding.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/support/names.h>
#include <pullback/kernels/with_type.h>
#include <pullback/nn/mlp.h>

namespace pullback::python {
namespace {

/// Anything that offers DLPack or the buffer protocol.
using Array = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using AxisList = std::optional<std::vector<int>>;

constexpr DType kTypes[] = {DType::float32, DType::float64, DType::int32,
                            DType::int64,   DType::boolean, DType::uint8};

// Set on import, and never released.
nb::handle numpy_types[std::size(kTypes)], numpy_empty;

void import_numpy() {
  const nb::module_ numpy = nb::module_::import_("numpy");
  for (const DType dtype : kTypes)
    numpy_types[static_cast<int>(dtype)] = numpy.attr("dtype")(text(dtype)).release();
  numpy_empty = nb::object(numpy.attr("empty")).release();
}

Tensor from_array(const Array& array) {
  for (const DType dtype : kTypes) {
    if (with_type(dtype, [&]<class T>(T) { return array.dtype() == nb::dtype<T>(); }))
      return {array.data(), Shape(std::span(array.shape_ptr(), array.ndim())), dtype};
  }
  fail<InputError>("a tensor holds float32, float64, int32, int64 or bool; tensor() converts other types");
}

nb::object to_array(const Tensor& x) {
  nb::object array = numpy_empty(x.shape(), x.dtype());
  x.copy_to(nb::cast<nb::ndarray<>>(array).data(), x.dtype());
  return array;
}

template <class Number>
Tensor constant(Number value, DType dtype, const std::string& device) {
  return full({}, value, dtype, find_device(device));
}

Axes axes_of(const AxisList& listed) { return listed ? Axes(*listed) : Axes(); }

template <class Class>
void bind_layout(nb::class_<Class>& type) {
  type.def_prop_ro("shape", &Class::shape)
      .def_prop_ro("dtype", &Class::dtype)
      .def_prop_ro("device", [](const Class& x) { return x.device().name(); });
}

template <class Number>
void start_variable(Variable* self, Number initial, const std::string& name, bool is_parameter) {
  new (self)
      Variable(is_parameter ? Variable::parameter(tensor(initial), name) : Variable(tensor(initial), name));
}

template <class Number>
void assign_number(const Variable& variable, Number value) {
  if (std::is_floating_point_v<Number> && !is_float(variable.dtype()))
    fail<InputError>("a variable of ", variable.dtype(), " cannot hold the float ", value);
  const Tensor held = cast(tensor(value), variable.dtype());
  if (!is_float(held.dtype()) && held.item() != static_cast<double>(value))
    fail<InputError>("a variable of ", variable.dtype(), " cannot hold ", value);
  variable.assign(held.to(variable.device()));
}

void bind_classes(nb::module_& module) {
  nb::class_<Tensor> tensor(module, "Tensor", "An immutable array. Make one with `tensor`.");
  nb::class_<Variable> variable(
      module, "Variable", "State that changes, such as a weight. Where a tensor is wanted, it is read.");
  bind_layout(tensor);
  bind_layout(variable);

  tensor.def(nb::init<const Tensor&>(), "value"_a.noconvert())
      .def(nb::init<const Variable&>(), "value"_a)
      .def(
          "__init__", [](Tensor* self, const Array& array) { new (self) Tensor(from_array(array)); },
          "value"_a)
      .def_prop_ro("requires_grad", &Tensor::tracked, "Whether operations on it are recorded for `grad`.")
      .def(
          "to", [](const Tensor& x, const std::string& device) { return x.to(find_device(device)); },
          "device"_a, "The same value on 'cpu' or 'cuda'. Gradients flow back.");
  nb::implicitly_convertible<Variable, Tensor>();
  nb::implicitly_convertible<Array, Tensor>();

  variable
      .def(
          "__init__",
          [](Variable* self, const Tensor& initial, const std::string& name, bool is_parameter) {
            new (self) Variable(is_parameter ? Variable::parameter(initial, name) : Variable(initial, name));
          },
          "initial"_a, "name"_a = "", nb::kw_only(), "parameter"_a = false,
          "Starts as a copy of `initial`. Only a parameter can be differentiated with respect to.")
      .def("__init__", start_variable<int64_t>, "initial"_a.noconvert(), "name"_a = "", nb::kw_only(),
           "parameter"_a = false)
      .def("__init__", start_variable<double>, "initial"_a.noconvert(), "name"_a = "", nb::kw_only(),
           "parameter"_a = false)
      .def_prop_ro("name", &Variable::name)
      .def_prop_ro("is_parameter", &Variable::is_parameter,
                   "Whether it can be differentiated with respect to.")
      .def("read", &Variable::read, "A snapshot, which later writes do not change.")
      .def("assign", &Variable::assign, "value"_a,
           "Takes a value of the same shape and type, without its history.")
      .def("assign", assign_number<int64_t>, "value"_a.noconvert())
      .def("assign", assign_number<double>, "value"_a.noconvert(), "A number takes the variable's type.")
      .def("read_rows", &Variable::read_rows, "indices"_a, "The slices at these indices of the first axis.")
      .def("write_rows", &Variable::write_rows, "indices"_a, "rows"_a,
           "Writes slices of the first axis, without copying the rest.");

  module.def("to_array", to_array);
  module.def("parameters", parameters, "initial"_a,
             "New variables with these names and values, to be trained.");
  module.def("variables", variables, "initial"_a,
             "New variables with these names and values, read as constants.");
  module.def("assign", assign, "targets"_a, "values"_a, "Gives every variable the value of its namesake.");
  module.def("blend", blend, "targets"_a, "values"_a, "share"_a,
             "Moves every variable this share of the way to its namesake, as target networks do.");
}

void bind_elementwise(nb::module_& module) {
  using Unary = Tensor (*)(const Tensor&);
  using Binary = Tensor (*)(const Operand&, const Operand&);
  for (const auto& [name, op] : std::initializer_list<std::pair<const char*, Unary>>{
           {"negative", operator-}, {"abs", abs}, {"floor", floor}, {"sqrt", sqrt}, {"exp", exp}, {"log", log},
           {"log1p", log1p}, {"tanh", tanh}, {"sin", sin}, {"cos", cos}, {"relu", relu}, {"sigmoid", sigmoid},
           {"softplus", softplus}, {"logical_not", operator!}, {"stop_gradient", stop_gradient}, {"cholesky", cholesky}})
    module.def(name, op);
  for (const auto& entry : std::initializer_list<std::pair<const char*, Binary>>{
           {"add", operator+}, {"subtract", operator-}, {"multiply", operator*}, {"divide", operator/},
           {"remainder", operator%}, {"floor_divide", floor_divide}, {"power", pow}, {"maximum", maximum}, {"minimum", minimum},
           {"less", operator<}, {"less_equal", operator<=}, {"equal", operator==}})
    module.def(entry.first, [op = entry.second](const Tensor& a, const Tensor& b) { return op(a, b); });
  module.def("logical_and", [](const Tensor& a, const Tensor& b) { return a & b; });
  module.def("logical_or", [](const Tensor& a, const Tensor& b) { return a | b; });
  module.def("where", [](const Tensor& condition, const Tensor& a, const Tensor& b) {
    return where(condition, a, b);
  });
  module.def("cast", [](const Tensor& x, DType dtype) { return cast(x, dtype); });
  module.def("constant", constant<int64_t>).def("constant", constant<double>);
  module.def("tracked", [](const Tensor& x) { return x.requires_grad(); });
  module.def("check_finite", check_finite, "x"_a, "what"_a,
             "Raises NonFiniteError for an infinity or a NaN, naming the operation where it arose. It can be "
             "compiled.");
}

void bind_arrays(nb::module_& module) {
  using Reduction = Tensor (*)(const Tensor&, const Axes&, bool);
  for (const auto& entry :
       std::initializer_list<std::pair<const char*, Reduction>>{{"sum", sum},
                                                                {"mean", mean},
                                                                {"variance", variance},
                                                                {"max", max},
                                                                {"min", min},
                                                                {"logsumexp", logsumexp}}) {
    module.def(
        entry.first,
        [op = entry.second](const Tensor& x, const AxisList& axes, bool keepdims) {
          return op(x, axes_of(axes), keepdims);
        },
        "x"_a, "axes"_a.none(), "keepdims"_a);
  }
  module.def("arctan2", arctan2).def("cumsum", cumsum).def("solve", solve);
  module.def("argmax", argmax).def("softmax", softmax).def("log_softmax", log_softmax);
  module.def("reshape", reshape).def("broadcast_to", broadcast_to).def("squeeze", squeeze);
  module.def("expand_dims", expand_dims).def("concatenate", concatenate).def("stack", stack);
  module.def("slice", slice).def("take", take).def("solve_triangular", solve_triangular);
  module.def("transpose", [](const Tensor& x, const std::vector<int>& order) { return transpose(x, order); });
  module.def(
      "matmul",
      [](const Tensor& a, const Tensor& b, const std::string& precision) {
        return matmul(a, b, {}, find_value<Precision>("precision", precision, kPrecisionNames));
      },
      "a"_a, "b"_a, "precision"_a = "float32", Unlocked());
  module.def("scan", [](const Tensor& x, const Tensor& decay, bool reverse) {
    return scan(x, decay, reverse ? Direction::reverse : Direction::forward);
  });
}

}  // namespace

nb::handle numpy_type(DType dtype) { return numpy_types[static_cast<int>(dtype)]; }

std::optional<DType> find_dtype(nb::handle type) {
  for (const DType dtype : kTypes) {
    const int is_equal = PyObject_RichCompareBool(numpy_type(dtype).ptr(), type.ptr(), Py_EQ);
    if (is_equal > 0) return dtype;
    PyErr_Clear();
  }
  return std::nullopt;
}

void bind_tensors(nb::module_& module) {
  import_numpy();
  bind_classes(module);
  bind_elementwise(module);
  bind_arrays(module);
}

}  // namespace pullback::python
