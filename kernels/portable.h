#pragma once

// Marks a definition that every back end shares. Headers that use it stay C++17.
#ifdef __CUDACC__
#define PULLBACK_SHARED __host__ __device__ __forceinline__
#else
// Always inlined, so that no copy compiled for AVX-512 can be the one that the linker keeps.
#define PULLBACK_SHARED inline __attribute__((always_inline))
#endif
