// mode: thread
// expect: data race
// why: what was released through a freed atomic orders nothing for a later one, at any address.
#include "steps.h"

static int data;

int main() {
  in_turn(
      [] {
        data = 1;
        for (int count = 0; count < 1000; count++) {
          int *flag = new int;
          escape(flag);
          __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
          escape(flag);
          delete flag;
        }
      },
      [] {
        for (int count = 0; count < 1000; count++) {
          int *flag = new int(0);
          escape(flag);
          __atomic_fetch_add(flag, 1, __ATOMIC_ACQ_REL);
        }
        data = 2;
      });
  escape(&data);
}
