#pragma once

namespace itc::cli {

/// From now on, shows long work on standard error: as a bar in a terminal, and as a plain line now and then elsewhere.
void show_progress();

}  // namespace itc::cli
