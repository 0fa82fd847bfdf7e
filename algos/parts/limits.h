#pragma once

#include <pullback/envs/envs.h>

// What each algorithm's options allow, and what they cost.
namespace pullback {

struct DdpgOptions;
struct MamlOptions;
struct PpoOptions;

/// Returns the spec, or throws `InputError` if the algorithm cannot train on it with these options.
const BatchSpec& within_limits(const BatchSpec& spec, const PpoOptions& options);
const BatchSpec& within_limits(const BatchSpec& spec, const DdpgOptions& options);
Spec within_limits(Spec spec, const MamlOptions& options);

/// Roughly the most memory that training will take.
double bytes_needed(const BatchSpec& spec, const PpoOptions& options);
double bytes_needed(const BatchSpec& spec, const DdpgOptions& options);
double bytes_needed(const Spec& spec, const MamlOptions& options, int64_t threads);

}  // namespace pullback
