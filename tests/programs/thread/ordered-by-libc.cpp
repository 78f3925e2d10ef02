// mode: thread
// expect: clean
// flags: -pthread
// cases: vfork signal-stack shared-barrier aio timer message-queue async-lookup exception-from-handler pending-dlerror
// exclusive: the cases concern thread mode's model of libc
// why: correct programs stay clean where libc or the kernel shares a thread, a stack or a barrier.
#include "steps.h"
#include <aio.h>
#include <cxxabi.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <mqueue.h>
#include <netdb.h>
#include <semaphore.h>
#include <signal.h>
#include <stdexcept>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <typeinfo>
#include <unistd.h>

static int message, exiting_thread_id;
static sem_t completed;

static void announce_exit() { __atomic_store_n(&exiting_thread_id, gettid(), __ATOMIC_RELAXED); }

// Waits until the thread that called `announce_exit` is gone, without a happens-before edge.
static void wait_for_exit() {
  int thread_id;
  while (!(thread_id = __atomic_exchange_n(&exiting_thread_id, 0, __ATOMIC_RELAXED)))
    sched_yield();
  while (!syscall(SYS_tgkill, getpid(), thread_id, 0))
    sched_yield();
}

// `submit` makes libc run a callback on a thread of its own.
template <class Submit> static void check_notification(Submit submit) {
  sigevent event = {};
  event.sigev_notify = SIGEV_THREAD;
  event.sigev_notify_function = [](sigval) { message++, sem_post(&completed), announce_exit(); };
  sem_init(&completed, 0, 0);
  for (int round = 0; round < 3; round++) {
    message = 1;
    submit(event);
    wait_for_exit();
    sem_wait(&completed);
    join(start([] { assert(message == 2); }));
  }
}

int main(int, char **argv) {
  CASE("vfork") {
    int ends[2];
    assert(!pipe(ends));
    pthread_t receiver = start([&] {
      char byte;
      assert(!fcntl(ends[0], F_GETFD) && read(ends[0], &byte, 0) == 0);
      reach(1);
      assert(read(ends[0], &byte, 1) == 1 && message == 1);
    });
    await(1);
    pid_t child = vfork();
    if (!child) {
      dup2(STDIN_FILENO, ends[1]), close(ends[0]), close(ends[1]);
      _exit(0);
    }
    waitpid(child, nullptr, 0);
    message = 1;
    assert(write(ends[1], "x", 1) == 1);
    join(receiver);
  }
  CASE("signal-stack") {
    struct sigaction action = {};
    action.sa_flags = SA_ONSTACK;
    action.sa_handler = [](int signal_number) {
      int local = signal_number;
      escape(&local);
    };
    sigaction(SIGUSR1, &action, nullptr);
    for (int round = 0; round < 5; round++) {
      pthread_detach(start([] { raise(SIGUSR1), announce_exit(); }));
      wait_for_exit();
    }
  }
  CASE("shared-barrier") {
    enum { THREAD_COUNT = 3, ROUND_COUNT = 20 };
    auto *barrier = (pthread_barrier_t *)mmap(nullptr, sizeof(pthread_barrier_t), PROT_READ | PROT_WRITE,
                                              MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_barrierattr_t attributes;
    pthread_barrierattr_init(&attributes);
    pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(barrier, &attributes, THREAD_COUNT + 1);
    if (!fork()) {
      for (int round = 0; round < 2 * ROUND_COUNT; round++)
        pthread_barrier_wait(barrier);
      _exit(0);
    }
    int values[THREAD_COUNT];
    pthread_t threads[THREAD_COUNT];
    for (int index = 0; index < THREAD_COUNT; index++)
      threads[index] = start([&, index] {
        for (int round = 0; round < ROUND_COUNT; round++) {
          values[index] = round;
          pthread_barrier_wait(barrier);
          for (int value : values)
            assert(value == round);
          pthread_barrier_wait(barrier);
        }
      });
    for (pthread_t thread : threads)
      join(thread);
    wait(nullptr);
  }
  CASE("aio") {
    aioinit settings = {};
    settings.aio_threads = 1, settings.aio_idle_time = -1;
    aio_init(&settings);
    static char buffer[16];
    static aiocb request;
    request.aio_fildes = open("/dev/zero", O_RDONLY);
    request.aio_buf = buffer, request.aio_nbytes = sizeof buffer;
    check_notification([](sigevent event) { request.aio_sigevent = event, assert(!aio_read(&request)); });
  }
  CASE("timer") {
    check_notification([](sigevent event) {
      timer_t timer;
      itimerspec expiration = {{0, 0}, {0, 1}};
      assert(!timer_create(CLOCK_MONOTONIC, &event, &timer) && !timer_settime(timer, 0, &expiration, nullptr));
    });
  }
  CASE("message-queue") {
    check_notification([](sigevent event) {
      char name[64];
      snprintf(name, sizeof name, "/prustsan-test-%d", getpid());
      mq_attr limits = {0, 1, 1};
      mqd_t queue = mq_open(name, O_CREAT | O_EXCL | O_RDWR, 0600, &limits);
      if (queue < 0)
        puts("skipped: the kernel offers no message queues"), exit(0);
      assert(!mq_unlink(name) && !mq_notify(queue, &event) && !mq_send(queue, "x", 1, 0));
    });
  }
  CASE("async-lookup") {
    static addrinfo hints = {AI_NUMERICHOST};
    static gaicb request = {"127.0.0.1", nullptr, &hints}, *requests = &request;
    check_notification([](sigevent event) { assert(!getaddrinfo_a(GAI_NOWAIT, &requests, 1, &event)); });
  }
  CASE("exception-from-handler") {
    // The exception is allocated beforehand, since a handler must not allocate.
    static void *exception = __cxxabiv1::__cxa_allocate_exception(sizeof(int));
    signal(SIGUSR1, [](int) { __cxxabiv1::__cxa_throw(exception, (std::type_info *)&typeid(int), nullptr); });
    void (*volatile send_signal)() = [] {
      long (*volatile system_call)(long, ...) = syscall;
      system_call(SYS_tgkill, getpid(), gettid(), SIGUSR1);
    };
    try {
      send_signal();
      abort();
    } catch (int) {
    }
    escape(malloc(1));
  }
  CASE("pending-dlerror") {
    try {
      if (!dlopen("./no-such-plugin.so", RTLD_NOW))
        throw std::runtime_error("dlopen failed");
    } catch (const std::exception &) {
    }
    assert(dlerror());
  }
}
