// The compiler as a library: source text in, a bundle out, and programs kept ready on a device.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>

#include "xir/driver/compile.h"
#include "xir/xetal/xetal.h"
#include "xirrt/session.h"

namespace xir {

/// An input that becomes a constant. `read` gives its items, being told its type and name.
struct Freeze {
  std::string key;
  std::function<Array(const Type&, const std::string&)> read;
};

/// The value of `CompileOptions::frozen`.
std::map<int, Array> frozenInputs(const Program& program, std::span<const Freeze> freezes);

struct Request {
  /// For XIR, only the text and the name count.
  xetal::Source source;
  bool isXetal = false;
  /// The request fills in `sourceName` and `frozen`.
  CompileOptions options;
  std::vector<Freeze> freezes;
};

/// Sets a schedule's key from text. The Error names the key.
void setKey(Schedule& schedule, const std::string& key, const std::string& value);

xirrt::Bundle compile(const Request& request);

/// A request that is compiled for one device, once for each list of its function's argument types.
class Specialiser {
 public:
  Specialiser(Request request, xirrt::Device device);

  /// The types are empty unless the request has a function. Only the last few sessions are kept open.
  std::shared_ptr<xirrt::Session> sessionFor(std::span<const Type> types);

 private:
  struct Open {
    std::vector<Type> types;
    std::shared_ptr<xirrt::Session> session;
  };

  std::shared_ptr<const xirrt::Bundle> bundleFor(std::span<const Type> types);

  Request request_;
  xirrt::Device device_;
  std::map<std::string, std::shared_ptr<const xirrt::Bundle>> bundles_;
  std::deque<Open> open_;  ///< The last used first.
};

}  // namespace xir
