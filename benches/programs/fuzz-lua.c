// Compiles the input, and never runs it.
#include <lauxlib.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  lua_State *lua = luaL_newstate();
  luaL_loadbufferx(lua, (const char *)data, size, "input", "t");
  lua_close(lua);
  return 0;
}
