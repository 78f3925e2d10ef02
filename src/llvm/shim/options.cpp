// Command-line options.

#include "llvm/Support/CommandLine.h"

using namespace llvm;

extern "C" {

// Options are made on demand: a static one would crash inside dlopen in another version of LLVM.
cl::opt<std::string> *prustsan_add_option(const char *Name, const char *Help) {
  return new cl::opt<std::string>(StringRef(Name), cl::desc(Help), cl::ValueOptional);
}

const char *prustsan_option_value(cl::opt<std::string> *Option) {
  return Option->getNumOccurrences() ? Option->c_str() : nullptr;
}

bool prustsan_get_boolean_option(const char *Name) {
  auto *Option = static_cast<cl::opt<bool> *>(cl::getRegisteredOptions().lookup(Name));
  return Option && Option->getValue();
}
}
