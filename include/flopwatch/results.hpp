#pragma once

// Result files in each format, reading them back, and comparing them. Needs nlohmann/json.

#include "flopwatch/bench/gate/diff_programs.hpp"  // IWYU pragma: export
#include "flopwatch/bench/op/tuning_file.hpp"      // IWYU pragma: export
#include "flopwatch/io/autotune_folder.hpp"        // IWYU pragma: export
#include "flopwatch/io/google_json.hpp"            // IWYU pragma: export
#include "flopwatch/io/result_csv.hpp"             // IWYU pragma: export
#include "flopwatch/io/result_json.hpp"
#include "flopwatch/io/result_reader.hpp"    // IWYU pragma: export
#include "flopwatch/io/trace_json.hpp"       // IWYU pragma: export
#include "flopwatch/probes/machine.hpp"      // IWYU pragma: export
#include "flopwatch/report/batch_sweep.hpp"  // IWYU pragma: export
#include "flopwatch/report/diff.hpp"         // IWYU pragma: export
#include "flopwatch/report/html.hpp"         // IWYU pragma: export
#include "flopwatch/report/scaling.hpp"      // IWYU pragma: export
#include "flopwatch/report/tables.hpp"       // IWYU pragma: export
#include "flopwatch/report/unpaired.hpp"     // IWYU pragma: export
