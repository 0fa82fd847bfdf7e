#include <pullback/bindings/python/binding/binding.h>
#include <pullback/version.h>

namespace pullback::python {
namespace {

/// The library's advice, as it is spelled in Python.
std::string in_python(std::string message) {
  constexpr std::pair<std::string_view, std::string_view> kPatterns[] = {
      {"{.allow_unused = true}", "allow_unused=True"},
      {"call requires_grad()", "make it with tensor(..., requires_grad=True)"},
      {"Variable::parameter()", "Variable(..., parameter=True)"},
      {"a NoGrad scope", "no_grad()"},
  };
  for (const auto& [cpp, python] : kPatterns) {
    if (const size_t at = message.find(cpp); at != std::string::npos) message.replace(at, cpp.size(), python);
  }
  return message;
}

/// A kind of error that is bound later is tried earlier.
template <class Kind>
nb::handle bind_error(nb::module_& module, const char* name, const nb::tuple& bases, const char* doc) {
  PyObject* type = PyErr_NewExceptionWithDoc(text("pullback.", name).c_str(), doc, bases.ptr(), nullptr);
  if (type == nullptr) throw nb::python_error();
  module.attr(name) = nb::handle(type);
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* python_type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Kind& error) {
          // A path in a message need not be UTF-8.
          const nb::object message = nb::steal(PyUnicode_DecodeFSDefault(in_python(error.what()).c_str()));
          if (message.is_valid()) PyErr_SetObject(static_cast<PyObject*>(python_type), message.ptr());
        }
      },
      type);
  return type;
}

void bind_errors(nb::module_& module) {
  const nb::handle error = bind_error<Error>(module, "Error", nb::make_tuple(nb::handle(PyExc_RuntimeError)),
                                             "The base of everything that the library raises.");
  bind_error<InputError>(module, "InputError", nb::make_tuple(error, nb::handle(PyExc_ValueError)),
                         "An option, a name, a file or an environment is wrong.");
  bind_error<NonFiniteError>(module, "NonFiniteError",
                             nb::make_tuple(error, nb::handle(PyExc_ArithmeticError)),
                             "A value that had to be finite was infinite or NaN.");
}

}  // namespace
}  // namespace pullback::python

NB_MODULE(_core, module) {
  using namespace pullback::python;
  nb::set_leak_warnings(false);  // Whatever a user's globals hold at exit would be reported.
  module.attr("version") = PULLBACK_VERSION;
  module.def("begin_exit", NativeCall::begin_exit).def("native_calls", NativeCall::count);
  bind_errors(module);
  bind_tensors(module);
  bind_gradients(module);
  bind_nn(module);
  bind_environments(module);
  bind_ranks(module);
  bind_runs(module);
  bind_agents(module);
  bind_teacher(module);
}
