#pragma once

// Layers, networks, Model and Layer, and the built-in networks. It needs only the standard library.

#include "flopwatch/layers/attention.hpp"
#include "flopwatch/layers/batch_norm.hpp"
#include "flopwatch/layers/elementwise.hpp"
#include "flopwatch/layers/embedding.hpp"
#include "flopwatch/layers/layer_norm.hpp"
#include "flopwatch/layers/pool.hpp"
#include "flopwatch/layers/products.hpp"
#include "flopwatch/layers/rearrange.hpp"
#include "flopwatch/models/layer.hpp"
#include "flopwatch/models/llama/description.hpp"
#include "flopwatch/models/model.hpp"
#include "flopwatch/ops.hpp"
#include "flopwatch/zoo/catalog.hpp"
