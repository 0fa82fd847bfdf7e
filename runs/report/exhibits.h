#pragma once

#include <pullback/runs/inspect.h>
#include <pullback/runs/report/json.h>

// What only a live learner can add to a report, in the form that the page takes.
namespace pullback::report {

/// Plays each performance, and gives those as "scenes", beside any "adaptation" and "target".
Json exhibit(const detail::Showcase& showcase);

/// Each loss's findings and its table of gradient norms, cut to a size that a page can hold.
Json exhibit(const std::vector<ExplainedLoss>& losses);

}  // namespace pullback::report
