#pragma once

// Weights and input files: safetensors, and Llamas in Hugging Face's folders. Needs nlohmann/json.

#include "flopwatch/io/huggingface.hpp"  // IWYU pragma: export
#include "flopwatch/io/safetensors.hpp"  // IWYU pragma: export
