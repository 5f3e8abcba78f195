#pragma once

// The list of built-in ops.

#include <memory>

#include "flopwatch/core/linkage.hpp"
#include "flopwatch/ops/accumulate.hpp"
#include "flopwatch/ops/activate.hpp"
#include "flopwatch/ops/adam.hpp"
#include "flopwatch/ops/adaptive_pool.hpp"
#include "flopwatch/ops/add.hpp"
#include "flopwatch/ops/advance.hpp"
#include "flopwatch/ops/batch_norm.hpp"
#include "flopwatch/ops/batch_norm_backward.hpp"
#include "flopwatch/ops/bias_gradient.hpp"
#include "flopwatch/ops/causal_attention.hpp"
#include "flopwatch/ops/concat.hpp"
#include "flopwatch/ops/conv.hpp"
#include "flopwatch/ops/crop.hpp"
#include "flopwatch/ops/dropout.hpp"
#include "flopwatch/ops/embed_tokens.hpp"
#include "flopwatch/ops/embedding.hpp"
#include "flopwatch/ops/fold_batch_norm.hpp"
#include "flopwatch/ops/int4_matmul.hpp"
#include "flopwatch/ops/layer_norm.hpp"
#include "flopwatch/ops/loss_scale.hpp"
#include "flopwatch/ops/matmul.hpp"
#include "flopwatch/ops/mean_absolute_error.hpp"
#include "flopwatch/ops/op_list.hpp"
#include "flopwatch/ops/pick_token.hpp"
#include "flopwatch/ops/pool.hpp"
#include "flopwatch/ops/products.hpp"
#include "flopwatch/ops/rms_norm.hpp"
#include "flopwatch/ops/rope.hpp"
#include "flopwatch/ops/sgd.hpp"
#include "flopwatch/ops/silu_gate.hpp"
#include "flopwatch/ops/softmax.hpp"
#include "flopwatch/ops/softmax_cross_entropy.hpp"
#include "flopwatch/ops/transpose.hpp"

namespace flopwatch::detail {

// clang-format off
#define FLOPWATCH_FOR_EACH_OP(OP) \
  OP(Matmul) \
  OP(Conv) \
  OP(Pool) \
  OP(BatchNorm) \
  OP(BatchNormBackward) \
  OP(FoldBatchNorm) \
  OP(BiasGradient) \
  OP(Activate) \
  OP(ActivateBackward) \
  OP(Add) \
  OP(SoftmaxCrossEntropy) \
  OP(MeanAbsoluteError) \
  OP(Sgd) \
  OP(Adam) \
  OP(LossScale) \
  OP(Accumulate) \
  OP(AdaptivePool) \
  OP(Concat) \
  OP(Crop) \
  OP(Transpose) \
  OP(DrawKeys) \
  OP(Dropout) \
  OP(Embedding) \
  OP(LayerNorm) \
  OP(LayerNormBackward) \
  OP(Softmax) \
  OP(Int4Matmul) \
  OP(RmsNorm) \
  OP(Rope) \
  OP(CausalAttention) \
  OP(SiluGate) \
  OP(EmbedTokens) \
  OP(PickToken) \
  OP(Advance)
// clang-format on

#define FLOPWATCH_APPEND_OP(D) , D
using BuiltInOps = OpListAfter<void FLOPWATCH_FOR_EACH_OP(FLOPWATCH_APPEND_OP)>;
#undef FLOPWATCH_APPEND_OP

#ifdef FLOPWATCH_COMPILED
#define FLOPWATCH_DECLARE_OP(D) extern template std::shared_ptr<const OpData> describe_op(D, DType);
FLOPWATCH_FOR_EACH_OP(FLOPWATCH_DECLARE_OP)
#undef FLOPWATCH_DECLARE_OP
#endif

}  // namespace flopwatch::detail
