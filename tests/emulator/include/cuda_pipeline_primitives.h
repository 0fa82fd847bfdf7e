// Copies from global to shared memory that a thread starts, and waits for later. Here they all happen at the
// wait, which a thread must reach before any barrier.
#pragma once

#include <cstddef>

void __pipeline_memcpy_async(void* to_shared, const void* from_global, std::size_t bytes);
inline void __pipeline_commit() {}
void __pipeline_wait_prior(std::size_t batches_left_running);
