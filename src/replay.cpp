// The readers of logs, and their replay.

#include "flopwatch/replay/replay_impl.hpp"
#include "flopwatch/replay/replay_list_impl.hpp"
#include "flopwatch/replay/workload_impl.hpp"
