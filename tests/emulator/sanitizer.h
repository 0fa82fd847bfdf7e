// AddressSanitizer's interface, where the build has it.
#pragma once

#if defined(__SANITIZE_ADDRESS__)
#define PULLBACK_ASAN
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define PULLBACK_ASAN
#endif
#endif

#ifdef PULLBACK_ASAN
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, bytes) ((void)(address), (void)(bytes))
#define ASAN_UNPOISON_MEMORY_REGION(address, bytes) ((void)(address), (void)(bytes))
#endif
