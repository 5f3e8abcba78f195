// The check, the choice of a kernel, and benchmarks of one op.

#include "flopwatch/bench/op/benchmark_impl.hpp"
#include "flopwatch/bench/op/own_kernel_impl.hpp"
#include "flopwatch/check/awkward_impl.hpp"
#include "flopwatch/check/user_kernel_impl.hpp"
#include "flopwatch/check/verify_impl.hpp"
#include "flopwatch/check/verify_values_impl.hpp"
#include "flopwatch/tune/choose_kernel_impl.hpp"
