// The ready main function.

#include "flopwatch/cli/run_main_impl.hpp"
