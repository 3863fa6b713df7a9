#pragma once

#include "driver/candidate.hpp"
#include "driver/report.hpp"

namespace itc {

/// Throws UserError if the run would overwrite a file that is not ours, before any time is spent on it.
void check_files(const Settings& settings);

/// Writes the asked formats and the reports, and lists them in the report. With no samples there is no integer model.
void write_files(const Candidate& model, const hir::Samples* samples, Report& report);

}  // namespace itc
