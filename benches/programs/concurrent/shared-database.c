// Four threads run statements on one SQLite connection, which its own mutexes serialize.
#include "../bench.h"
#include <sqlite3.h>

static sqlite3 *database;
static long statement_count;

static void *run_client(void *argument) {
  uint64_t seed = (uintptr_t)argument;
  sqlite3_stmt *statements[2];
  const char *texts[] = {"update item set price = price + 1 where id = ?",
                         "select sum(length(name)) from item where id between ?1 and ?1 + 20"};
  for (int index = 0; index < 2; index++)
    REQUIRE(sqlite3_prepare_v2(database, texts[index], -1, &statements[index], NULL) == SQLITE_OK);
  uint64_t total = 0;
  for (long step = 0; step < statement_count; step++) {
    sqlite3_stmt *statement = statements[step % 4 != 0];
    sqlite3_bind_int(statement, 1, (int)(next_random(&seed) % 20000));
    while (sqlite3_step(statement) == SQLITE_ROW)
      total += sqlite3_column_int(statement, 0);
    sqlite3_reset(statement);
  }
  for (int index = 0; index < 2; index++)
    sqlite3_finalize(statements[index]);
  return (void *)total;
}

int main(int argc, char **argv) {
  const char *schema =
      "create table item(id integer primary key, name text, price integer);"
      "with recursive n(i) as (select 1 union all select i + 1 from n where i < 20000)"
      "  insert into item select i, printf('item %x', i * 7919), i % 1009 from n;";
  statement_count = rounds_from(argc, argv) * 100;
  REQUIRE(sqlite3_open(":memory:", &database) == SQLITE_OK);
  REQUIRE(sqlite3_exec(database, schema, NULL, NULL, NULL) == SQLITE_OK);
  pthread_t threads[4];
  for (uintptr_t index = 0; index < 4; index++)
    REQUIRE(pthread_create(&threads[index], NULL, run_client, (void *)index) == 0);
  uint64_t total = 0;
  for (int index = 0; index < 4; index++) {
    void *result;
    pthread_join(threads[index], &result);
    total += (uintptr_t)result;
  }
  sqlite3_close(database);
  return print_result(total);
}
