#include "core.h"

#include <cstring>

#include "boundary.h"
#include "xir/embed/request.h"
#include "xirrt/ports.h"

using namespace xirrt::api;

namespace {

std::vector<std::string> listOf(const char* const* texts) {
  std::vector<std::string> list;
  while (texts && *texts) list.emplace_back(*texts++);
  return list;
}

xir::Request requestOf(const char* text, const xirc_options& options) {
  if (static_cast<unsigned>(options.language) > XIRC_XETAL)
    throw BadArgument("`language` is not an xirc_language");
  xir::Request request{.source = {.text = text,
                                  .name = options.name ? options.name : "<text>",
                                  .importFolders = listOf(options.library_path),
                                  .function = options.function ? options.function : ""},
                       .isXetal = options.language == XIRC_XETAL,
                       .options = {.targets = listOf(options.targets)}};
  if (options.schedule) request.options.schedule = xir::parseSchedule(options.schedule, "<schedule>");
  request.options.handwritten.allowTriton = options.allow_triton != 0;
  for (const std::string& define : listOf(options.defines)) {
    const size_t equals = define.find('=');
    if (equals == std::string::npos)
      throw BadArgument(fmt::format("the define '{}' is not NAME=VALUE", define));
    request.options.handwritten.defines[define.substr(0, equals)] = define.substr(equals + 1);
  }
  for (const std::string& parameter : listOf(options.parameters))
    request.source.parameters.push_back(xir::xetal::parseParameter(parameter));
  for (size_t i = 0; i < options.constant_count; ++i) {
    const xirc_constant& constant = given(options.constants, "constants")[i];
    const auto read = [constant](const xirrt::Type& type, const std::string& name) {
      return fitInput(viewOf(constant.scalar, constant.items, constant.count, type, "input", name), type,
                      name);
    };
    request.freezes.push_back({given(constant.name, "name"), read});
  }
  return request;
}

}  // namespace

xirrt_status xircCompile(const char* text, const xirc_options* options, void** bundle, size_t* size,
                         void* (*allocate)(size_t), const char** fault) {
  const xirrt_status status = guarded(XIRRT_BAD_PROGRAM, [&] {
    given(bundle, "bundle");
    given(size, "size");
    const std::string bytes = xirrt::encodeBundle(
        xir::compile(requestOf(given(text, "text"), options ? *options : xirc_options{})));
    if (!(*bundle = allocate(bytes.size()))) throw std::bad_alloc();
    std::memcpy(*bundle, bytes.data(), *size = bytes.size());
  });
  *fault = message;
  return status;
}
