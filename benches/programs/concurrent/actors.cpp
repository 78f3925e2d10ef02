// Actors on Asio strands: accounts send each other transfers through a thread pool.
#include "../bench.h"
#include <asio.hpp>
#include <deque>
#include <map>
#include <string>

namespace {

constexpr int ACTOR_COUNT = 64;

struct Transfer {
  uint64_t state;
  long remaining_hops;
  std::string memo;
};

struct Account {
  asio::strand<asio::thread_pool::executor_type> strand;
  std::map<uint32_t, uint64_t> totals;
};

void send_transfer(std::deque<Account> &accounts, Transfer transfer) {
  Account &account = accounts[next_random(&transfer.state) % ACTOR_COUNT];
  asio::post(account.strand, [&accounts, &account, transfer = std::move(transfer)]() mutable {
    account.totals[next_random(&transfer.state) % 256] += transfer.memo.size();
    transfer.memo = "transfer with " + std::to_string(transfer.remaining_hops) + " hops to go";
    if (--transfer.remaining_hops > 0)
      send_transfer(accounts, std::move(transfer));
  });
}

} // namespace

int main(int argc, char **argv) {
  asio::thread_pool pool(4);
  std::deque<Account> accounts;
  for (int index = 0; index < ACTOR_COUNT; index++)
    accounts.push_back({asio::make_strand(pool), {}});
  for (uint64_t seed = 0; seed < 100; seed++)
    send_transfer(accounts, {seed, rounds_from(argc, argv) * 10, "opening"});
  pool.join();
  uint64_t total = 0;
  for (const Account &account : accounts)
    for (auto [key, value] : account.totals)
      total += key * value;
  return print_result(total);
}
