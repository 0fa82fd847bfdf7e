#pragma once

// Marks a definition that every back end shares.
#ifdef __CUDACC__
#define PULLBACK_SHARED __host__ __device__ __forceinline__
// Goes before a shared template that calls its argument, which may exist on one side only.
#define PULLBACK_CALLS_EITHER_SIDE _Pragma("nv_exec_check_disable")
#else
// Always inlined, so that no copy compiled for AVX-512 can be the one that the linker keeps.
#define PULLBACK_SHARED inline __attribute__((always_inline))
#define PULLBACK_CALLS_EITHER_SIDE
#endif
