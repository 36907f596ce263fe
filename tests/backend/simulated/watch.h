// What a kernel's code shares with the watcher.
#pragma once

struct Index { unsigned x; };

extern "C" {
extern Index threadIdx, blockIdx, blockDim;
[[noreturn]] void stray_index(const void* array, long index, long length);
double shuffle_down(double value, unsigned distance);
void atomic_access(const void* element);
}
