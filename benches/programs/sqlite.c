// A database: inserts, indexes, joins, grouping and updates, in memory.
#include "bench.h"
#include <sqlite3.h>

static const char script[] =
    "create table item(id integer primary key, kind integer, name text, price integer);"
    "with recursive n(i) as (select 1 union all select i + 1 from n where i < 20000)"
    "  insert into item select i, i * 31 % 97, printf('item %x', i * 7919), i * 13 % 1009 from n;"
    "create index by_name on item(name);"
    "create index by_price on item(price, kind);"
    "select count(*) from item a join item b on a.id = b.price where a.kind < b.kind;"
    "select sum(price) from item group by kind order by 1;"
    "select count(distinct substr(name, 6, 3)) from item where name like '%a%';"
    "update item set price = price + kind, name = upper(name) where id % 3 = 0;"
    "delete from item where kind % 5 = 0;"
    "select sum(length(name)) from item;"
    "drop table item;";

static int add_row(void *total, int columns, char **values, char **names) {
  *(uint64_t *)total += atol(values[0]);
  return 0;
}

// SQLite's first call races with another thread's, so it comes before any thread.
__attribute__((constructor)) static void initialize_sqlite(void) { sqlite3_initialize(); }

int main(int argc, char **argv) {
  sqlite3 *database;
  uint64_t total = 0;
  REQUIRE(sqlite3_open(":memory:", &database) == SQLITE_OK);
  for (long round = rounds_from(argc, argv); round > 0; round--)
    REQUIRE(sqlite3_exec(database, script, add_row, &total, NULL) == SQLITE_OK);
  sqlite3_close(database);
  return print_result(total);
}
