// xir-batch DEVICE: many runs in one process, since a GPU's driver takes a second to start. Standard input
// has a line for each run: a bundle, a file for its one output, then a file for each input, all quoted.
#include <iomanip>
#include <iostream>
#include <sstream>

#include "xirrt/array_file.h"
#include "xirrt/file.h"
#include "xirrt/session.h"

namespace {

using namespace xirrt;

std::string nextPath(std::istream& line) {
  std::string path;
  if (!(line >> std::quoted(path))) throw Error("a line names too few files");
  return path;
}

void runAll(const Device& device, std::istream& lines) {
  std::optional<Session> session;
  std::string loaded;
  for (std::string text; std::getline(lines, text);) {
    std::istringstream line(text);
    const std::string bundle = nextPath(line), output = nextPath(line);
    if (bundle != loaded)
      session.emplace(std::make_shared<const Bundle>(decodeBundle(readFile(bundle), bundle)), device);
    loaded = bundle;
    int input = 0;
    for (const Port& port : session->manifest().inputs)
      session->bind(input++, readBinding("@" + nextPath(line), port.type, port.name));
    session->run();
    writeArray(output, session->output(0));
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 2) throw Error("give one device, such as opencl:0");
    runAll(findDevice(argv[1]), std::cin);
    return 0;
  } catch (const std::exception& fault) {
    std::cerr << "xir-batch: error: " << fault.what() << '\n';
    return 1;
  }
}
