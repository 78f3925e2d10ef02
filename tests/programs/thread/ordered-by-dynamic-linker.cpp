// mode: thread
// expect: clean
// flags: -pthread
// library: -Wl,--enable-new-dtags,-rpath,$ORIGIN
// cases: constructor concurrent module-names run-path thread-local
// exclusive: the cases concern thread mode's model of the dynamic linker
// why: the dynamic linker's lock orders a library's constructors, its users and its destructors.
#include <dlfcn.h>
#ifdef LIBRARY
static volatile int version;
static thread_local volatile int use_count;
__attribute__((constructor)) static void set_version() { version = 3; }
__attribute__((destructor)) static void clear_version() { version = 0; }
extern "C" int get_version() { return version; }
extern "C" void count_use() { use_count = use_count + 1; }
extern "C" void *open_library(const char *name) { return dlopen(name, RTLD_NOW); }
#else
#include "steps.h"
#include <link.h>
#include <string>

static void *open_plugin() { return dlopen(getenv("TEST_LIBRARY"), RTLD_NOW); }

static void *use_plugin() {
  void *plugin = open_plugin();
  assert(((int (*)())dlsym(plugin, "get_version"))() == 3);
  return plugin;
}

int main(int, char **argv) {
  CASE("constructor") { in_turn(use_plugin, use_plugin); }
  CASE("concurrent") {
    pthread_t threads[4];
    for (pthread_t &thread : threads)
      thread = start([] {
        for (int round = 0; round < 50; round++)
          dlclose(use_plugin());
      });
    for (pthread_t thread : threads)
      join(thread);
  }
  CASE("module-names") {
    void *plugin = open_plugin();
    auto read_name = [](dl_phdr_info *module, size_t, void *) { return (int)(module->dlpi_name[0] == '\1'); };
    in_turn([=] { dl_iterate_phdr(read_name, nullptr); }, [=] { dlclose(plugin); });
  }
  CASE("run-path") {
    // Only the plugin's own `$ORIGIN` and run path lead to this file.
    void *plugin = open_plugin();
    auto open_library = (void *(*)(const char *))dlsym(plugin, "open_library");
    std::string name = strrchr(getenv("TEST_LIBRARY"), '/') + 1;
    assert(open_library(("$ORIGIN/" + name).c_str()) == plugin && open_library(name.c_str()) == plugin);
  }
  CASE("thread-local") {
    auto count_use = (void (*)())dlsym(open_plugin(), "count_use");
    for (int round = 1; round <= 50; round++) {
      pthread_detach(start([=] { count_use(), reach(round); }));
      await(round);
    }
  }
}
#endif
