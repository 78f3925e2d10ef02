// All that a program needs of Linux when it has no C library, and so no cross toolchain.

#if defined(__x86_64__)
#define TRAP "syscall"
#define REGISTERS(X) X("rax", "rdi", "rsi", "rdx")
#define CLOBBERS "rcx", "r11", "memory"
enum { WRITE = 1, EXIT = 60 };
#elif defined(__aarch64__)
#define TRAP "svc 0"
#define REGISTERS(X) X("x8", "x0", "x1", "x2")
#define CLOBBERS "memory"
enum { WRITE = 64, EXIT = 93 };
#elif defined(__arm__)
#define TRAP "svc 0"
#define REGISTERS(X) X("r7", "r0", "r1", "r2")
#define CLOBBERS "memory"
enum { WRITE = 4, EXIT = 1 };
#elif defined(__riscv)
#define TRAP "ecall"
#define REGISTERS(X) X("a7", "a0", "a1", "a2")
#define CLOBBERS "memory"
enum { WRITE = 64, EXIT = 93 };
#endif

static void system_call(long number, long first, long second, long third) {
#define CALL(NUMBER, FIRST, SECOND, THIRD)                                                         \
  register long n __asm__(NUMBER) = number, a __asm__(FIRST) = first;                              \
  register long b __asm__(SECOND) = second, c __asm__(THIRD) = third;                              \
  __asm__ volatile(TRAP : "+r"(n), "+r"(a) : "r"(b), "r"(c) : CLOBBERS)
  REGISTERS(CALL);
}

static void print(const char *text) {
  for (; *text; text++)
    system_call(WRITE, 1, (long)text, 1);
}

int main(void);

#ifdef __x86_64__
__attribute__((force_align_arg_pointer))
#endif
void _start(void) {
  system_call(EXIT, main(), 0, 0);
}
