#pragma once

#include <pullback/autodiff/check/search.h>

// Says what a failure is and what lies behind it, by reading the recordings of runs.
namespace pullback::check {

/// With only its order, input and element filled in.
Gradcheck::Failure failure_at(const Probe& probe, int order, size_t position);

Gradcheck::Failure blame_disagreement(const Probe& probe, const Trial& trial, double tolerance);
Gradcheck::Failure blame_non_finite(const Probe& probe, Site& site, size_t position);

/// The first op that chooses differently a step below and a step above a trial's point.
std::optional<std::string> op_at_kink(const Probe& probe, const Trial& trial);

/// With enough digits to show the smallest disagreement that counts.
std::string precisely(double value);

}  // namespace pullback::check
