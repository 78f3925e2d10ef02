// A minimal io_uring on raw system calls.
#pragma once
#include <assert.h>
#include <linux/io_uring.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

struct Ring {
  io_uring_params parameters = {};
  int descriptor = syscall(SYS_io_uring_setup, 4, &parameters);
  char *queues = map_part(IORING_OFF_SQ_RING);
  io_uring_sqe *entries = (io_uring_sqe *)map_part(IORING_OFF_SQES);

  // Containers may forbid io_uring.
  bool is_available() { return descriptor >= 0; }
  char *map_part(off_t offset) {
    return (char *)mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, offset);
  }
  unsigned *get_field(unsigned offset) { return (unsigned *)(queues + offset); }

  void submit_first(int opcode, int file = -1, void *buffer = nullptr) {
    entries->opcode = opcode, entries->fd = file, entries->addr = (size_t)buffer, entries->len = !!buffer;
    __atomic_store_n(get_field(parameters.sq_off.tail), 1, __ATOMIC_RELEASE);
    assert(syscall(SYS_io_uring_enter, descriptor, 1, 0, 0, nullptr, 0) == 1);
  }

  void wait_for_first() {
    while (!__atomic_load_n(get_field(parameters.cq_off.tail), __ATOMIC_ACQUIRE))
      sched_yield();
  }
};
