// What one thread of X_eTaL has loaded, bound and run. Its functions take two arguments at most, so a run is
// put together over several calls. Inputs and outputs count from 1.
#pragma once

#include <deque>
#include <optional>

#include "xir/embed/request.h"

namespace xir {

class Workbench {
 public:
  /// These two give the number of inputs. `place` is `FILE` or `FILE|KINDS`.
  int64_t load(const std::string& text);
  int64_t lower(const std::string& function, const std::string& place);

  void bind(int64_t input, const Array& array);
  void bindFile(int64_t input, const std::string& path);
  void schedule(const std::string& toml);

  /// A negative device is the interpreter. Gives the number of outputs.
  int64_t run(int64_t device, bool uploadAll);
  Array output(int64_t number) const;

  /// Of the last run.
  std::string plan() const;
  std::string kernels() const;

 private:
  struct Input {
    std::string name;
    Type type;  ///< A function's argument has only a scalar, and takes the shape of what is bound.
    std::optional<Array> value;
    bool uploaded = false;
  };

  int64_t begin(xetal::Source source, std::vector<Input> inputs);
  bool isFunction() const { return !source_->function.empty(); }
  Input& inputAt(int64_t number);
  Specialiser& specialiserFor(const std::string& device);
  const xirrt::Session& lastSession() const;

  std::optional<xetal::Source> source_;
  std::vector<Input> inputs_;
  std::string schedule_;
  /// The accelerate macro loads its function anew for every call, so these outlast a load. The last used
  /// first.
  std::deque<std::pair<std::vector<std::string>, Specialiser>> specialisers_;
  std::shared_ptr<xirrt::Session> session_;
  std::vector<Array> outputs_;
};

}  // namespace xir
