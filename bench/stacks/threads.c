// Threads that allocate and sort under a lock. With an argument it also commits that mistake, for
// a sanitizer to report.

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kThreads = 4, kNumbers = 1000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long total;
static int unguarded;
static const char* mistake = "";

static int compare(const void* a, const void* b) { return *(const int*)a - *(const int*)b; }

static void* work(void* unused) {
  if (strcmp(mistake, "race") == 0) ++unguarded;
  for (long round = 20 * strtol(getenv("SIZE"), NULL, 10); round > 0; --round) {
    int* numbers = malloc(kNumbers * sizeof(int));
    for (int i = 0; i < kNumbers; ++i) numbers[i] = (int)((i * 7919L + round) % 10007);
    qsort(numbers, kNumbers, sizeof(int), compare);
    pthread_mutex_lock(&lock);
    total += numbers[kNumbers / 2];
    pthread_mutex_unlock(&lock);
    if (strcmp(mistake, "leak") != 0) free(numbers);
  }
  return unused;
}

int main(int count, char** arguments) {
  if (count > 1) mistake = arguments[1];
  pthread_t threads[kThreads];
  for (int i = 0; i < kThreads; ++i) pthread_create(&threads[i], NULL, work, NULL);
  for (int i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);
  printf("%ld\n", total);
  if (strcmp(mistake, "overflow") == 0) unguarded = INT_MAX - 1 + count;
  return 0;
}
