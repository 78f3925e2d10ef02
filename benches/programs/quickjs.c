// An interpreter: objects, closures, typed arrays, JSON and regular expressions.
#include "bench.h"
#include <quickjs.h>

static const char script[] =
    "(function () {\n"
    "  const fib = n => n < 2 ? n : fib(n - 1) + fib(n - 2);\n"
    "  const items = Array.from({length: 3000}, (_, i) => ({id: i * 7919 % 3001, name: 'n' + "
    "i}));\n"
    "  const byName = new Map(items.sort((a, b) => a.id - b.id).map(it => [it.name, it]));\n"
    "  const text = JSON.stringify(items), cells = new Float64Array(20000);\n"
    "  for (let i = 1; i < cells.length; i++) cells[i] = (cells[i - 1] + i) % 1000;\n"
    "  return fib(22) + JSON.parse(text).length + text.match(/n\\d*7\"/g).length +\n"
    "      byName.get('n42').id + cells[19999];\n"
    "})()";

int main(int argc, char **argv) {
  JSRuntime *runtime = JS_NewRuntime();
  JSContext *context = JS_NewContext(runtime);
  JS_SetMaxStackSize(runtime, 0);
  uint64_t total = 0;
  for (long round = rounds_from(argc, argv); round > 0; round--) {
    JSValue value = JS_Eval(context, script, strlen(script), "script", JS_EVAL_TYPE_GLOBAL);
    int32_t number;
    REQUIRE(!JS_IsException(value) && JS_ToInt32(context, &number, value) == 0);
    total += number;
  }
  JS_FreeContext(context);
  JS_FreeRuntime(runtime);
  return print_result(total);
}
