#pragma once

// CMakeLists.txt reads these three lines. They are macros, for a program's #if.
// NOLINTBEGIN(modernize-macro-to-enum)
#define FLOPWATCH_VERSION_MAJOR 0
#define FLOPWATCH_VERSION_MINOR 1
#define FLOPWATCH_VERSION_PATCH 0
// NOLINTEND(modernize-macro-to-enum)
