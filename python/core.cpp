// xirc._core: the compiler and the runtime, for the package around it. Work is done without the GIL, and each
// object's own lock is never waited for with it.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <mutex>

#include "xir/embed/request.h"
#include "xir/interp/device.h"
#include "xirrt/file.h"
#include "xirrt/ports.h"

namespace nb = nanobind;

namespace xir {
namespace {

using Key = std::variant<int, std::string>;
using Texts = std::vector<std::string>;
using Keys = std::map<std::string, std::string>;
using Unlocked = nb::call_guard<nb::gil_scoped_release>;

nb::dlpack::dtype dtypeOf(Scalar scalar) {
  return scalar == Scalar::Bool ? nb::dtype<bool>()
                                : withType(scalar, []<class T>(T) { return nb::dtype<T>(); });
}

/// By its format in the buffer protocol.
std::optional<Scalar> scalarOf(std::string_view format, Py_ssize_t bytes) {
  if (format.starts_with('<') || format.starts_with('=')) format.remove_prefix(1);
  if (format == "?") return Scalar::Bool;
  if (format == "f" || format == "d") return bytes == 4 ? Scalar::F32 : Scalar::F64;
  if (format == "i" || format == "l" || format == "q") return bytes == 4 ? Scalar::I32 : Scalar::I64;
  return std::nullopt;
}

/// A plain NumPy array's own items, if they are dense and of one of XIR's types. It stays alive meanwhile.
std::optional<Array> inPlace(nb::handle value) {
  struct View : Py_buffer {
    ~View() {
      const nb::gil_scoped_acquire acquired;
      PyBuffer_Release(this);
    }
  };
  if (std::string_view(Py_TYPE(value.ptr())->tp_name) != "numpy.ndarray") return std::nullopt;
  const auto view = std::make_shared<View>();
  if (PyObject_GetBuffer(value.ptr(), view.get(), PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) != 0) {
    PyErr_Clear();
    return std::nullopt;
  }
  const std::optional<Scalar> scalar = scalarOf(view->format, view->itemsize);
  if (!scalar || (view->len > 0 && reinterpret_cast<uintptr_t>(view->buf) % view->itemsize != 0))
    return std::nullopt;
  return Array({*scalar, {view->shape, view->shape + view->ndim}},
               {view, static_cast<std::byte*>(view->buf)});
}

Array fromPython(nb::handle value) {
  if (std::optional<Array> array = inPlace(value)) return std::move(*array);
  return inPlace(nb::module_::import_("xirc._arguments").attr("as_dense")(value)).value();
}

/// A call's arrays, the last of which have names.
struct Arguments {
  explicit Arguments(const nb::tuple& unnamed) {
    arrays.reserve(unnamed.size());
    for (const nb::handle value : unnamed) arrays.push_back(fromPython(value));
  }
  Arguments(const nb::tuple& unnamed, const nb::dict& named) : Arguments(unnamed) {
    for (const auto& [name, value] : named) {
      lastNames.push_back(nb::cast<std::string>(name));
      arrays.push_back(fromPython(value));
    }
  }

  std::vector<Array> arrays;
  Texts lastNames;
};

nb::object toNumpy(const Array& array) {
  const nb::capsule owner(new Array(array), [](void* kept) noexcept { delete static_cast<Array*>(kept); });
  const std::vector<size_t> shape(array.type().shape.begin(), array.type().shape.end());
  return nb::ndarray<nb::numpy>(array.bytes().data(), shape.size(), shape.data(), owner, nullptr,
                                dtypeOf(array.type().scalar))
      .cast();
}

/// One array, or a tuple of any other number.
nb::object toNumpy(const std::vector<Array>& arrays) {
  if (arrays.size() == 1) return toNumpy(arrays[0]);
  nb::list list;
  for (const Array& array : arrays) list.append(toNumpy(array));
  return nb::tuple(list);
}

int indexOf(std::span<const xirrt::Port> ports, const Key& key, std::string_view what) {
  if (const auto* name = std::get_if<std::string>(&key)) return xirrt::findPort(ports, *name, what);
  xirrt::portAt(ports, std::get<int>(key), what);
  return std::get<int>(key);
}

/// A value that threads use in turn.
template <class T>
struct Guarded {
  explicit Guarded(T value) : value_(std::move(value)) {}

  auto use(const auto& work) {
    const nb::gil_scoped_release released;
    const std::scoped_lock lock(mutex_);
    return work(value_);
  }

 private:
  T value_;
  std::mutex mutex_;
};

using Session = Guarded<xirrt::Session>;
using Function = Guarded<Specialiser>;

struct Compiled {
  std::shared_ptr<const xirrt::Bundle> bundle;
};

Compiled compiledFrom(xirrt::Bundle bundle) {
  return {std::make_shared<const xirrt::Bundle>(std::move(bundle))};
}

/// An input that is given twice is refused before any is bound.
void bindAll(xirrt::Session& session, const Arguments& arguments, bool share) {
  const auto& [arrays, lastNames] = arguments;
  const std::vector<xirrt::Port>& ports = session.manifest().inputs;
  const int unnamed = static_cast<int>(arrays.size() - lastNames.size());
  std::vector<int> inputs;
  for (int i = 0; i < std::ssize(arrays); ++i) {
    const int input = indexOf(ports, i < unnamed ? Key(i) : lastNames[i - unnamed], "input");
    if (i >= unnamed && std::ranges::count(inputs, input) > 0)
      throw Error("input %" + ports[input].name + " is given twice");
    inputs.push_back(input);
  }
  for (size_t i = 0; i < arrays.size(); ++i)
    bindConverted(session, inputs[i], arrays[i], share ? xirrt::Binding::Share : xirrt::Binding::Copy);
}

/// The arguments are shared only while this lasts.
std::vector<Array> apply(Specialiser& function, const Arguments& given) {
  const std::vector<Array>& arguments = given.arrays;
  std::vector<Type> types;
  types.reserve(arguments.size());
  for (const Array& argument : arguments) types.push_back(argument.type());
  const std::shared_ptr<xirrt::Session> session = function.sessionFor(types);
  const auto release = [&] {
    for (int i = 0; i < std::ssize(arguments); ++i) session->unbind(i);
  };
  try {
    bindAll(*session, given, true);
    session->run();
    std::vector<Array> outputs = session->outputs();
    release();
    return outputs;
  } catch (...) {
    release();
    throw;
  }
}

void makeRequest(Request* request, const std::string& text, const std::string& name, bool isXetal,
                 const std::string& function, const Texts& path, const std::string& schedule,
                 const Keys& keys, const Keys& defines, bool allowTriton) {
  Schedule chosen = schedule.empty() ? Schedule() : loadSchedule(schedule);
  for (const auto& [key, value] : keys) setKey(chosen, key, value);
  new (request) Request{{text, name, path, function},
                        isXetal,
                        {.schedule = std::move(chosen), .handwritten = {defines, allowTriton}}};
}

Compiled compileRequest(Request request, const Texts& parameters, const Texts& targets,
                        const std::map<std::string, nb::object>& constants) {
  for (const std::string& text : parameters) request.source.parameters.push_back(xetal::parseParameter(text));
  request.options.targets = targets;
  for (const auto& [key, value] : constants)
    request.freezes.push_back({key, std::bind_front(xirrt::fitInput, fromPython(value))});
  const nb::gil_scoped_release released;
  return compiledFrom(compile(request));
}

auto describe(const std::vector<xirrt::Port>& ports) {
  std::vector<std::tuple<std::string, std::string_view, Shape>> described;
  described.reserve(ports.size());
  for (const xirrt::Port& port : ports)
    described.emplace_back(port.name, nameOf(port.type.scalar), port.type.shape);
  return described;
}

void defineBundle(nb::module_& module) {
  nb::class_<Compiled>(module, "Bundle")
      .def_static("decode",
                  [](const nb::bytes& bytes) {
                    return compiledFrom(xirrt::decodeBundle({bytes.c_str(), bytes.size()}, "<bytes>"));
                  })
      .def_static(
          "load",
          [](const std::string& path) {
            return compiledFrom(xirrt::decodeBundle(xirrt::mapFile(path).view(), path));
          },
          Unlocked())
      .def("encode",
           [](const Compiled& self) {
             const std::string bytes = encodeBundle(*self.bundle);
             return nb::bytes(bytes.data(), bytes.size());
           })
      .def(
          "save",
          [](const Compiled& self, const std::string& path) {
            xirrt::writeFile(path, encodeBundle(*self.bundle));
          },
          Unlocked())
      .def("inputs", [](const Compiled& self) { return describe(self.bundle->manifest.inputs); })
      .def("outputs", [](const Compiled& self) { return describe(self.bundle->manifest.outputs); })
      .def("plan", [](const Compiled& self, std::string_view target) { return planOf(*self.bundle, target); })
      .def("kernels",
           [](const Compiled& self, std::string_view target) { return kernelsOf(*self.bundle, target); });
}

void defineSession(nb::module_& module) {
  const auto open = [](Session* self, const Compiled& compiled, const std::string& device) {
    const nb::gil_scoped_release released;
    new (self) Session({compiled.bundle, xirrt::findDevice(device)});
  };
  const auto bind = [](Session& self, const nb::tuple& unnamed, const nb::dict& named, bool share) {
    self.use(
        [&, given = Arguments(unnamed, named)](xirrt::Session& session) { bindAll(session, given, share); });
  };
  const auto call = [](Session& self, const nb::tuple& unnamed, const nb::dict& named, bool share) {
    return toNumpy(self.use([&, given = Arguments(unnamed, named)](xirrt::Session& session) {
      bindAll(session, given, share);
      session.run();
      return session.outputs();
    }));
  };
  const auto output = [](Session& self, const Key& key) {
    return toNumpy(self.use([&](xirrt::Session& session) {
      return session.output(indexOf(session.manifest().outputs, key, "output"));
    }));
  };
  const auto carry = [](Session& self, const Key& from, const Key& to) {
    self.use([&](xirrt::Session& session) {
      session.carry(indexOf(session.manifest().outputs, from, "output"),
                    indexOf(session.manifest().inputs, to, "input"));
    });
  };
  const auto advance = [](Session& self, const Key& key, int64_t step) {
    self.use([&](xirrt::Session& session) {
      session.advance(indexOf(session.manifest().inputs, key, "input"), step);
    });
  };
  nb::class_<Session>(module, "Session")
      .def("__init__", open)
      .def("bind", bind)
      .def("call", call)
      .def("output", output)
      .def("carry", carry)
      .def("advance", advance)
      .def("run", [](Session& self, int64_t times) { self.use([&](auto& session) { session.run(times); }); })
      .def("runs", [](Session& self) { return self.use([](auto& session) { return session.runs(); }); })
      .def("target", [](Session& self) { return self.use([](auto& session) { return session.target(); }); });
}

void defineFunction(nb::module_& module) {
  nb::class_<Function>(module, "Function")
      .def("__init__",
           [](Function* self, const Request& request, const std::string& device) {
             const nb::gil_scoped_release released;
             new (self) Function({request, xirrt::findDevice(device)});
           })
      .def("call", [](Function& self, const nb::tuple& arrays) {
        return toNumpy(self.use(
            [arguments = Arguments(arrays)](Specialiser& function) { return apply(function, arguments); }));
      });
}

auto devices() {
  std::vector<std::tuple<std::string, std::string, std::string>> described;
  for (const xirrt::Device& device : xirrt::listDevices())
    described.emplace_back(device.id, device.name, device.details);
  return described;
}

}  // namespace
}  // namespace xir

NB_MODULE(_core, module) {
  xirrt::addDevice(xir::interpreterDevice());
  // Sessions that a program keeps until it exits are no leak.
  nb::set_leak_warnings(false);
  const nb::exception<xirrt::Error> error(module, "Error");
  const nb::exception<xirrt::CheckFailed> checkFailed(module, "CheckFailedError", error);
  const nb::exception<xirrt::DeviceError> deviceError(module, "DeviceError", error);
  module.attr("__version__") = XIR_VERSION;
  module.def("devices", xir::devices, xir::Unlocked());
  nb::class_<xir::Request>(module, "Request")
      .def("__init__", xir::makeRequest)
      .def("compile", xir::compileRequest);
  xir::defineBundle(module);
  xir::defineSession(module);
  xir::defineFunction(module);
}
