// mode: hwaddress
// expect: clean
// why: the runtime's own links for std::map and std::list behave as libstdc++'s do.
#include <algorithm>
#include <list>
#include <random>
#include <set>
#include <vector>
int main() {
  std::mt19937 random(1);
  std::multiset<int> set;
  std::list<int> list;
  for (int i = 0; i < 20000; i++) {
    int key = random() % 500;
    if (random() % 3) set.insert(key), list.insert(i % 2 ? list.begin() : list.end(), key);
    else if (set.erase(key)) list.remove(key);
  }
  list.sort();
  std::list<int> halves;
  halves.splice(halves.end(), list, std::next(list.begin(), list.size() / 2), list.end());
  halves.splice(halves.begin(), list);
  std::multiset<int> copy = set;
  return !std::equal(set.begin(), set.end(), halves.begin(), halves.end()) ||
         !std::equal(copy.rbegin(), copy.rend(), halves.rbegin(), halves.rend());
}
