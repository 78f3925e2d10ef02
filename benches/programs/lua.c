// An interpreter: calls, tables, strings, sorting and garbage.
#include "bench.h"
#include <lauxlib.h>
#include <lualib.h>

static const char script[] =
    "local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end\n"
    "local function tree(d) return d == 0 and {} or {tree(d - 1), tree(d - 1)} end\n"
    "local function count(t) return t[1] and 1 + count(t[1]) + count(t[2]) or 1 end\n"
    "local total = 0\n"
    "for round = 1, ... do\n"
    "  total = total + fib(24) + count(tree(13))\n"
    "  local words, seen, sieve = {}, {}, {}\n"
    "  for i = 1, 5000 do words[i] = ('w%x'):format(i * 7919 % 4099) end\n"
    "  table.sort(words)\n"
    "  for word in table.concat(words, ' '):gmatch('%w+') do\n"
    "    seen[word] = (seen[word] or 0) + 1\n"
    "    total = total + seen[word] + #word:upper()\n"
    "  end\n"
    "  for i = 1, 50000 do sieve[i] = true end\n"
    "  for i = 2, #sieve do\n"
    "    if sieve[i] then total = total + 1; for j = i * i, #sieve, i do sieve[j] = false end end\n"
    "  end\n"
    "end\n"
    "return total\n";

int main(int argc, char **argv) {
  lua_State *lua = luaL_newstate();
  luaL_openlibs(lua);
  REQUIRE(luaL_loadstring(lua, script) == LUA_OK);
  lua_pushinteger(lua, rounds_from(argc, argv));
  REQUIRE(lua_pcall(lua, 1, 1, 0) == LUA_OK);
  uint64_t total = lua_tointeger(lua, -1);
  lua_close(lua);
  return print_result(total);
}
