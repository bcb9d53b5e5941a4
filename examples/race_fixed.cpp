// race.cpp with a mutex around the check and the increment. No timeline fails.
//
//   g++ -O0 -pthread race_fixed.cpp -o race_fixed && norn test -- ./race_fixed

#include <cassert>
#include <mutex>
#include <thread>
#include <vector>

constexpr int kThreads = 64;

int counter = 0;
std::mutex counter_mutex;

void claim() {
  const std::lock_guard lock(counter_mutex);
  if (counter == 0) counter++;
}

int main() {
  std::vector<std::thread> threads(kThreads);
  for (std::thread& thread : threads) thread = std::thread(claim);
  for (std::thread& thread : threads) thread.join();
  assert(counter == 1);
}
