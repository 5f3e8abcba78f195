#pragma once

// The library has two forms, from one source. A header X.hpp declares a function with FLOPWATCH_API, and
// X_impl.hpp defines it. By default the first includes the second, and the function is inline. The CMake
// target flopwatch::compiled defines FLOPWATCH_COMPILED, and compiles each X_impl.hpp once, in src/.

#ifdef FLOPWATCH_COMPILED
#define FLOPWATCH_API
#else
#define FLOPWATCH_API inline
#endif
