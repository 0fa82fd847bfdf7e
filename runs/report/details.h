#pragma once

#include <pullback/algos/algorithm.h>
#include <pullback/runs/inspect.h>
#include <pullback/runs/report/json.h>

// What only a live learner can add to a report, in the form that the page takes.
namespace pullback::report {

/// Its summary's "adaptation" and "target", and "scenes" of its policy playing.
Json details_of(Algorithm& algorithm);

/// Each loss's findings and its table of gradient norms, cut to a size that a page can hold.
Json details_of(const std::vector<ExplainedLoss>& losses);

}  // namespace pullback::report
