// mode: thread
// expect: data race on vptr
// check: #0 Base::~Base()
// check: #1 destroy_all
// check: Previous read
// why: The stack begins in the function that changes the table's pointer, also in a loop, where the
// call into the runtime takes another form.
#include "steps.h"

struct Base {
  virtual void run() {}
  __attribute__((always_inline)) ~Base() { escape(this); }
};

struct Derived : Base {
  void run() override {}
};

__attribute__((noinline)) static void destroy_all(Base **objects, int count) {
  for (int index = 0; index < count; index++)
    objects[index]->~Base();
}

int main(int argc, char **) {
  Base *objects[] = {new Derived};
  escape(objects);
  in_turn([&] { objects[0]->run(); }, [&] { destroy_all(objects, argc); });
}
