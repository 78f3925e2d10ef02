// mode: address
// expect: clean
// flags: -pthread
// why: what the threads that a fork leaves behind were holding is no leak of the child's.
#include <atomic>
#include <cstdlib>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
static std::atomic<bool> stop;
static thread_local std::string text(100, 'x');
static void use_text() { text[0]++; }
int main() {
  std::thread starter([] {
    while (!stop) std::thread(use_text).join();
  });
  int status = 0;
  for (int i = 0; i < 40 && !status; i++) {
    if (!fork()) {
      if (i % 2) std::thread(use_text).join();
      exit(0);
    }
    wait(&status);
  }
  stop = true;
  starter.join();
  return status != 0;
}
