// What Clang makes of OpenCL C that someone wrote by hand. Every offset is a byte of that source.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace xir::backend {

struct Inspection {
  struct Message {
    bool isNote = false;
    std::optional<size_t> offset;
    std::string text;
  };
  struct Parameter {
    size_t offset = 0;
    /// The rest is set only for a pointer to `global` or `constant` memory.
    std::string item;  ///< With no typedef, such as `float` for a `float4`.
    int width = 1;
    bool readOnly = false, constant = false;
  };
  struct Kernel {
    std::string name;
    size_t offset = 0;
    std::vector<Parameter> parameters;
    std::vector<int64_t> group;  ///< From `reqd_work_group_size`.
    int64_t localBytes = 0;
  };

  std::vector<Message> errors;  ///< With their notes.
  std::vector<Kernel> kernels;
};

/// With `ptx`, the source may hold inline PTX.
Inspection inspect(std::string_view source, bool ptx);

}  // namespace xir::backend
