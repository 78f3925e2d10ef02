// The parts of a program whose archive defines functions of libc.
#include <stddef.h>

#if defined(CALLER)
#include <stdlib.h>
#include <unistd.h>

__attribute__((constructor)) static void call(void) {
    char name[2];
    if (gethostname(name, sizeof name) != 42)
        abort();
}
#elif defined(HEAP)
void *malloc(size_t size) { __builtin_trap(); }
#else
int gethostname(char *name, size_t size) { return 42; }
#endif
