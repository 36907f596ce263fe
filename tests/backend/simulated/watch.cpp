// Runs the threads of a launch one after another, and stops at the first fault.
//
// Threads are never synchronised within a launch. So an element that one thread writes may be neither read
// nor written by another, in whatever order they run. Only atomic operations may share one. Kernels are
// compiled with g++'s sanitizers, whose calls before each access end here instead of in their libraries.
#include "watch.h"

#include <initializer_list>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum Access { READ, WRITE, ATOMIC };
enum { NOBODY = 0, SEVERAL = -1, WARP = 32 };

// For each kind of access, the thread that has made it, from 1 on.
struct History { int32_t by[3]; };
// Memory that arguments cover, with a history for every 2^shift bytes.
struct Span { uintptr_t begin, end, shift; History* histories; };
struct Shuffles { double* values; long count, room; };

extern "C" {
Index threadIdx, blockIdx, blockDim;
char fault[200];
const void* fault_address;
long accesses;
}

static Span* spans;
static long span_count;
static int32_t thread;
static Shuffles shuffles[WARP];
static jmp_buf escape;

#define STOP(address, ...) \
  (fault_address = address, snprintf(fault, sizeof fault, __VA_ARGS__), longjmp(escape, 1))

[[noreturn]] static void race(const void* element, int access, int earlier, int32_t other) {
  const char* verbs[] = {"reads", "writes", "atomically updates"};
  if (other == SEVERAL) STOP(element, "data race: it %s what others read or update", verbs[access]);
  STOP(element, "data race: it %s what block %d, lane %d %s", verbs[access], (other - 1) / blockDim.x,
       (other - 1) % blockDim.x, verbs[earlier]);
}

static inline void record(const void* element, uintptr_t size, Access access) {
  uintptr_t address = uintptr_t(element);
  accesses++;
  if (address >= uintptr_t(&address) && address < uintptr_t(&address) + 4096) return;  // The stack.
  for (Span* span = spans; span < spans + span_count; span++) {
    if (address < span->begin || address >= span->end) continue;
    for (uintptr_t at = address; at < address + size; at += 1 << span->shift) {
      int32_t* by = span->histories[(at - span->begin) >> span->shift].by;
      for (int earlier : {READ, WRITE, ATOMIC})
        if (by[earlier] != NOBODY && by[earlier] != thread && (access == WRITE || access != earlier))
          race(element, access, earlier, by[earlier]);
      by[access] = by[access] == NOBODY || by[access] == thread ? thread : SEVERAL;
    }
    return;
  }
}

extern "C" {

void stray_index(const void* array, long index, long length) {
  STOP(array, "stray index: %ld is outside a length of %ld", index, length);
}

void atomic_access(const void* element) { record(element, 1, ATOMIC); }

// Lanes run from the last to the first, so the lane that this one reads has made all its shuffles.
double shuffle_down(double value, unsigned distance) {
  unsigned lane = threadIdx.x % WARP;
  Shuffles& own = shuffles[lane];
  if (own.count == own.room) own.values = (double*)realloc(own.values, 8 * (own.room = 2 * own.room + 64));
  own.values[own.count++] = value;
  if (lane + distance >= WARP) return value;
  if (threadIdx.x + distance >= blockDim.x) return 0;  // Only a stand-in's blocks end inside a warp.
  const Shuffles& other = shuffles[lane + distance];
  return own.count <= other.count ? other.values[own.count - 1] : 0;
}

// Returns whether all went well. Otherwise `fault` says what the thread in `blockIdx` and `threadIdx` did.
bool launch(void (*kernel)(void**), void** arguments, long blocks, long lanes, Span* watched, long count) {
  spans = watched, span_count = count, blockDim.x = lanes, accesses = 0;
  if (setjmp(escape)) return false;
  for (long block = blocks - 1; block >= 0; block--) {
    for (long lane = lanes - 1; lane >= 0; lane--) {
      blockIdx.x = block, threadIdx.x = lane, thread = block * lanes + lane + 1;
      shuffles[lane % WARP].count = 0;
      kernel(arguments);
      bool has_neighbour = lane + 1 < lanes && (lane + 1) % WARP;
      if (has_neighbour && shuffles[lane % WARP].count != shuffles[lane % WARP + 1].count)
        STOP(nullptr, "divergence: the lanes of a warp do not all take part in a shuffle");
    }
  }
  return true;
}

#define HOOKS(size)                                                   \
  void __tsan_read##size(void* element) { record(element, size, READ); } \
  void __tsan_write##size(void* element) { record(element, size, WRITE); }
HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16)
void __tsan_read_range(void* first, long size) { record(first, size, READ); }
void __tsan_write_range(void* first, long size) { record(first, size, WRITE); }
void __tsan_init() {}

// In these, a GPU's results differ from a CPU's.
void __ubsan_handle_shift_out_of_bounds_abort() { STOP(nullptr, "a shift by a word's width or more"); }
void __ubsan_handle_float_cast_overflow_abort() { STOP(nullptr, "a float is too large for its integer"); }
}
