#pragma once

// The op descriptions, and flopwatch::parse_op. Needs only the standard library.

#include "flopwatch/ops/parse.hpp"
