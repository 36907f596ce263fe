// Enough of CUDA for g++ to compile what CuPy emits. Arrays are CuPy's own class, with checks in front.
#include <assert.h>
#include <math.h>
#include <stddef.h>
#include <string.h>
#include <tuple>

#include "watch.h"

#define __host__
#define __device__
#define __global__ __attribute__((visibility("default")))
#define __forceinline__ inline
#define __popc __builtin_popcount
#define __popcll __builtin_popcountll
#define CUDART_INF HUGE_VAL
#define CUDART_NAN nan("")
#define CUDART_INF_F HUGE_VALF
#define CUDART_NAN_F nanf("")

#define CArray UncheckedArray
#include <cupy/carray.cuh>
#undef CArray

// CUDA's min and max of floats pass over a NaN.
template <typename T> T min(T a, T b) { return b < a || a != a ? b : a; }
template <typename T> T max(T a, T b) { return a < b || a != a ? b : a; }

inline double __shfl_down_sync(unsigned, double value, unsigned distance, int) {
  return shuffle_down(value, distance);
}

template <typename T> __attribute__((no_sanitize("thread"), noinline)) T atomicAdd(T* element, T value) {
  atomic_access(element);
  T old = *element;
  *element += value;
  return old;
}

template <typename T, int ndim, bool contiguous, bool small>
struct CArray : UncheckedArray<T, ndim, contiguous, small> {
  using Base = UncheckedArray<T, ndim, contiguous, small>;
  using Base::Base;

  void check(long index, long length) {
    if (index < 0 || index >= length) stray_index(this->begin_pointer(), index, length);
  }

  const void* begin_pointer() { return *reinterpret_cast<void**>(this); }

  T& operator[](ptrdiff_t index) {
    check(index, this->size());
    return Base::operator[](index);
  }

  template <int axis = 0, typename Tuple> T& _indexing(const Tuple& index) {
    if constexpr (axis == ndim) {
      return Base::_indexing(index);
    } else {
      check(std::get<axis>(index), this->shape()[axis]);
      return _indexing<axis + 1>(index);
    }
  }
};

// Calls a kernel as CUDA does, from the addresses of its arguments.
template <typename... Types, size_t... i>
void call(void (*kernel)(Types...), void** arguments, std::index_sequence<i...>) {
  kernel(*static_cast<std::remove_reference_t<Types>*>(arguments[i])...);
}

template <typename... Types> void call(void (*kernel)(Types...), void** arguments) {
  call(kernel, arguments, std::index_sequence_for<Types...>());
}
