#include "xirrt.h"

#include <algorithm>

#include "boundary.h"
#include "xirrt/array_file.h"
#include "xirrt/convert.h"
#include "xirrt/ports.h"

using namespace xirrt;
using namespace xirrt::api;

// NOLINTBEGIN(readability-identifier-naming): these names are C's.

struct xirrt_program {
  std::shared_ptr<const Bundle> bundle;
  std::vector<xirrt_port> inputs, outputs;
};

struct xirrt_session {
  Session session;
  std::map<int, Array> views;  ///< Of the last run's outputs.
};

// NOLINTEND(readability-identifier-naming)

namespace {

std::vector<xirrt_port> describe(const std::vector<Port>& ports) {
  std::vector<xirrt_port> described;
  described.reserve(ports.size());
  for (const auto& [name, type, onDevice] : ports) {
    described.push_back({name.c_str(), static_cast<xirrt_scalar>(type.scalar),
                         static_cast<xirrt_scalar>(onDevice), type.shape.size(), type.shape.data(),
                         static_cast<size_t>(type.count())});
  }
  return described;
}

/// Sets `*handle` to what `make` gives, or to null.
template <class T>
xirrt_status create(xirrt_status usual, T** handle, const char* name, auto make) {
  return guarded(usual, [&] {
    *given(handle, name) = nullptr;
    *handle = make();
  });
}

xirrt_program* load(std::string_view bytes, const std::string& name) {
  const auto bundle = std::make_shared<const Bundle>(decodeBundle(bytes, name));
  return new xirrt_program{bundle, describe(bundle->manifest.inputs), describe(bundle->manifest.outputs)};
}

xirrt_status openOn(const xirrt_program* program, xirrt_session** session, xirrt_status missing, auto find) {
  Device device;
  const xirrt_status status = create(missing, session, "session", [&] {
    given(program, "program");
    device = find();
    return nullptr;
  });
  if (status != XIRRT_OK) return status;
  return create(XIRRT_UNFIT_DEVICE, session, "session",
                [&] { return new xirrt_session{Session(program->bundle, device)}; });
}

size_t list(const std::vector<xirrt_port>* described, const xirrt_port** ports) {
  if (ports) *ports = described ? described->data() : nullptr;
  return described ? described->size() : 0;
}

xirrt_status find(const xirrt_program* program, std::vector<Port> Manifest::*ports, const char* what,
                  const char* name, size_t* index) {
  return guarded(XIRRT_BAD_ARGUMENT, [&] {
    *given(index, what) =
        findPort(given(program, "program")->bundle->manifest.*ports, given(name, "name"), what);
  });
}

template <auto& Describe>
xirrt_status describeTarget(const xirrt_program* program, const char* target, const char** text) {
  return guarded(XIRRT_BAD_ARGUMENT, [&] {
    thread_local std::string kept;
    kept = Describe(*given(program, "program")->bundle, target ? target : "");
    *given(text, "text") = kept.c_str();
  });
}

/// An index too large for an int stays too large.
int narrow(size_t index) { return static_cast<int>(std::min<size_t>(index, INT_MAX)); }

xirrt_status with(xirrt_session* session, auto work) {
  return guarded(XIRRT_BAD_ARGUMENT, [&] { work(given(session, "session")->session); });
}

xirrt_status bindItems(xirrt_session* handle, size_t input, xirrt_scalar scalar, const void* items,
                       size_t count, Binding binding) {
  return with(handle, [&](Session& session) {
    const Port& port = portAt(session.manifest().inputs, narrow(input), "input");
    bindConverted(session, narrow(input), viewOf(scalar, items, count, port.type, "input", port.name),
                  binding);
  });
}

}  // namespace

const char* xirrt_message() { return message; }

xirrt_status xirrt_list_devices(const xirrt_device** devices, size_t* count) {
  return guarded(XIRRT_NO_DEVICE, [&] {
    thread_local std::vector<Device> found;
    thread_local std::vector<xirrt_device> described;
    described.clear();
    found = listDevices();
    for (const Device& device : found)
      described.push_back({device.id.c_str(), device.name.c_str(), device.details.c_str()});
    *given(devices, "devices") = described.data();
    *given(count, "count") = described.size();
  });
}

xirrt_status xirrt_add_device(const xirrt_plugin* plugin) {
  return guarded(XIRRT_BAD_ARGUMENT, [&] {
    if (std::string_view(given(plugin, "plugin")->version) != XIR_VERSION)
      throw Error(
          fmt::format("the device is of version {}, but the runtime is {}", plugin->version, XIR_VERSION));
    addDevice(plugin->make());
  });
}

xirrt_status xirrt_load_file(const char* path, xirrt_program** program) {
  return create(XIRRT_BAD_PROGRAM, program, "program", [&] {
    const std::string name = given(path, "path");
    return load(mapFile(name).view(), name);
  });
}

xirrt_status xirrt_load_memory(const void* bytes, size_t size, xirrt_program** program) {
  return create(XIRRT_BAD_PROGRAM, program, "program", [&] {
    return load({static_cast<const char*>(given(bytes, "bytes")), size}, "<memory>");
  });
}

void xirrt_free_program(xirrt_program* program) { delete program; }

size_t xirrt_inputs(const xirrt_program* program, const xirrt_port** ports) {
  return list(program ? &program->inputs : nullptr, ports);
}

size_t xirrt_outputs(const xirrt_program* program, const xirrt_port** ports) {
  return list(program ? &program->outputs : nullptr, ports);
}

xirrt_status xirrt_find_input(const xirrt_program* program, const char* name, size_t* input) {
  return find(program, &Manifest::inputs, "input", name, input);
}

xirrt_status xirrt_find_output(const xirrt_program* program, const char* name, size_t* output) {
  return find(program, &Manifest::outputs, "output", name, output);
}

xirrt_status xirrt_plan(const xirrt_program* program, const char* target, const char** text) {
  return describeTarget<planOf>(program, target, text);
}

xirrt_status xirrt_kernel_source(const xirrt_program* program, const char* target, const char** text) {
  return describeTarget<kernelsOf>(program, target, text);
}

xirrt_status xirrt_open(const xirrt_program* program, const char* device, xirrt_session** session) {
  return openOn(program, session, XIRRT_NO_DEVICE, [&] { return findDevice(device ? device : "opencl:0"); });
}

xirrt_status xirrt_open_in_queue(const xirrt_program* program, _cl_command_queue* queue,
                                 xirrt_session** session) {
  return openOn(program, session, XIRRT_BAD_ARGUMENT, [&] { return deviceOfQueue(given(queue, "queue")); });
}

void xirrt_close(xirrt_session* session) { delete session; }

const char* xirrt_target(const xirrt_session* session) {
  return session ? session->session.target().c_str() : "";
}

xirrt_status xirrt_bind(xirrt_session* session, size_t input, xirrt_scalar scalar, const void* items,
                        size_t count) {
  return bindItems(session, input, scalar, items, count, Binding::Copy);
}

xirrt_status xirrt_lend(xirrt_session* session, size_t input, xirrt_scalar scalar, const void* items,
                        size_t count) {
  return bindItems(session, input, scalar, items, count, Binding::Share);
}

xirrt_status xirrt_bind_file(xirrt_session* session, size_t input, const char* path) {
  return with(session, [&](Session& open) {
    const Port& port = portAt(open.manifest().inputs, narrow(input), "input");
    const std::string name = given(path, "path");
    open.bind(narrow(input), decodeArray(mapFile(name), name, port.type, port.name), Binding::Copy);
  });
}

xirrt_status xirrt_bind_buffer(xirrt_session* session, size_t input, _cl_mem* buffer) {
  return with(session, [&](Session& open) { open.bindBuffer(narrow(input), given(buffer, "buffer")); });
}

xirrt_status xirrt_carry(xirrt_session* session, size_t output, size_t input) {
  return with(session, [&](Session& open) { open.carry(narrow(output), narrow(input)); });
}

xirrt_status xirrt_advance(xirrt_session* session, size_t input, int64_t step) {
  return with(session, [&](Session& open) { open.advance(narrow(input), step); });
}

xirrt_status xirrt_run(xirrt_session* session, int64_t times) {
  return with(session, [&](Session& open) {
    if (times < 0) throw Error("`times` is negative");
    session->views.clear();
    open.run(times);
  });
}

int64_t xirrt_runs(const xirrt_session* session) { return session ? session->session.runs() : 0; }

xirrt_status xirrt_read(xirrt_session* session, size_t output, xirrt_scalar scalar, void* items,
                        size_t count) {
  return with(session, [&](Session& open) {
    const Port& port = portAt(open.manifest().outputs, narrow(output), "output");
    const Array into = viewOf(scalar, items, count, port.type, "output", port.name);
    if (into.type() == port.type) return open.read(narrow(output), into);
    const Array converted =
        convertItems(open.output(narrow(output)), into.type().scalar, "output %" + port.name);
    std::ranges::copy(converted.bytes(), into.bytes().begin());
  });
}

xirrt_status xirrt_view(xirrt_session* session, size_t output, const void** items) {
  return with(session, [&](Session& open) {
    auto view = session->views.find(narrow(output));
    if (view == session->views.end())
      view = session->views.emplace(output, open.output(narrow(output))).first;
    *given(items, "items") = view->second.bytes().data();
  });
}

xirrt_status xirrt_copy_output(xirrt_session* session, size_t output, _cl_mem* buffer) {
  return with(session, [&](Session& open) { open.copyOutput(narrow(output), given(buffer, "buffer")); });
}

xirrt_status xirrt_output_buffer(xirrt_session* session, size_t output, _cl_mem** buffer) {
  return with(session, [&](Session& open) {
    *given(buffer, "buffer") = static_cast<_cl_mem*>(open.outputBuffer(narrow(output)));
  });
}
