#pragma once

// What compilers spell in their own ways. Hints that one may ignore are written as [[gnu::attributes]].
#ifdef __GNUC__
#define PULLBACK_ALWAYS_INLINE inline __attribute__((always_inline))
#define PULLBACK_INLINED __attribute__((always_inline))  // For a lambda
#define PULLBACK_PREFETCH(address) __builtin_prefetch(address, 0, 2)
#define PULLBACK_UNREACHABLE() __builtin_unreachable()
#else
#define PULLBACK_ALWAYS_INLINE __forceinline
#define PULLBACK_INLINED
#define PULLBACK_PREFETCH(address) static_cast<void>(address)
#define PULLBACK_UNREACHABLE() __assume(false)
#endif

// Marks a definition that every back end shares.
#ifdef __CUDACC__
#define PULLBACK_SHARED __host__ __device__ __forceinline__
// Goes before a shared template that calls its argument, which may exist on one side only.
#define PULLBACK_CALLS_EITHER_SIDE _Pragma("nv_exec_check_disable")
#else
// Always inlined, so that no copy compiled for AVX-512 can be the one that the linker keeps.
#define PULLBACK_SHARED PULLBACK_ALWAYS_INLINE
#define PULLBACK_CALLS_EITHER_SIDE
#endif
