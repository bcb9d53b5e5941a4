// 64 threads each check a counter and then increment it. The assertion fails only if every one of
// them passes the check before any increments, and no increment is lost.
//
//   g++ -O0 -pthread race.cpp -o race && norn test -- ./race

#include <cassert>
#include <cstdio>
#include <thread>
#include <vector>

constexpr int kThreads = 64;

int counter = 0;

void claim() {
  if (counter == 0) counter++;
}

int main() {
  std::vector<std::thread> threads(kThreads);
  for (std::thread& thread : threads) thread = std::thread(claim);
  for (std::thread& thread : threads) thread.join();
  std::printf("counter = %d\n", counter);
  assert(counter != kThreads);
}
