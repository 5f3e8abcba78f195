#pragma once

// The one seam to the operating system. Off Linux, a probe is absent or has a portable fallback. A probe
// that reads files takes a `root`, put in front of every path, so that tests can hand it a fake tree.
// These files are C++17.

#include "flopwatch/system/caches.hpp"     // IWYU pragma: export
#include "flopwatch/system/cpu.hpp"        // IWYU pragma: export
#include "flopwatch/system/files.hpp"      // IWYU pragma: export
#include "flopwatch/system/memory.hpp"     // IWYU pragma: export
#include "flopwatch/system/pages.hpp"      // IWYU pragma: export
#include "flopwatch/system/process.hpp"    // IWYU pragma: export
#include "flopwatch/system/scheduler.hpp"  // IWYU pragma: export
