// Replacements for functions that clang's UBSan runtime calls. REDIRECTIONS in ubsan.rs lists them.
// UBSan still decides what to report and words it; runtime/report/src/ubsan.rs does the rest.
#include <stddef.h>
#include <stdint.h>

// Weak, because a shared library takes them from the program that loads it.
// NOLINTBEGIN(bugprone-reserved-identifier)
[[gnu::weak]] const char *__prustsan_ubsan_format_options(void);
[[gnu::weak]] void __prustsan_ubsan_write(const char *text, size_t length);
[[gnu::weak]] void __prustsan_ubsan_finish_report(uintptr_t pc);
[[gnu::weak]] void __prustsan_ubsan_die(void);
[[gnu::weak]] const char *__ubsan_default_suppressions(void);
[[gnu::weak]] char *__cxa_demangle(const char *, char *, size_t *, int *);
[[gnu::weak]] void __lsan_ignore_object(const void *);
// NOLINTEND(bugprone-reserved-identifier)

void parse_variable(void *parser, const char *name) __asm__(
    "_ZN11__sanitizer10FlagParser18ParseStringFromEnvEPKc");
void parse_options(void *parser, const char *text, const char *source_name) __asm__(
    "_ZN11__sanitizer10FlagParser11ParseStringEPKcS2_");
void parse_suppression_file(void *context, const char *path) __asm__(
    "_ZN11__sanitizer18SuppressionContext13ParseFromFileEPKc");
void parse_suppressions(void *context,
                        const char *text) __asm__("_ZN11__sanitizer18SuppressionContext5ParseEPKc");

#pragma GCC visibility push(hidden)

void prustsan_parse_options(void *parser, const char *variable) {
  parse_variable(parser, variable);
  parse_options(parser, __prustsan_ubsan_format_options(), "prustsan");
}

// UBSan calls the hook itself only from version 23.
void prustsan_parse_suppressions(void *context, const char *path) {
  parse_suppression_file(context, path);
  if (__ubsan_default_suppressions)
    parse_suppressions(context, __ubsan_default_suppressions());
}

void prustsan_write(void *, const char *text, size_t length) {
  __prustsan_ubsan_write(text, length);
}

// UBSan unwinds once for each report, after its message and before its summary.
void prustsan_finish_report(void *, uint32_t, uintptr_t pc) { __prustsan_ubsan_finish_report(pc); }

void prustsan_die(void) { __prustsan_ubsan_die(); }

void prustsan_skip(void) {}

// UBSan never frees the names of the types that it reports.
char *prustsan_demangle(const char *symbol, char *buffer, size_t *length, int *status) {
  char *name = __cxa_demangle ? __cxa_demangle(symbol, buffer, length, status) : NULL;
  if (name && __lsan_ignore_object)
    __lsan_ignore_object(name);
  return name;
}
