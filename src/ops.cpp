// The built-in ops, with their references and their parsers.

#include "flopwatch/ops/parse.hpp"

namespace flopwatch::detail {

#define FLOPWATCH_COMPILE_OP(D) template std::shared_ptr<const OpData> describe_op(D, DType);
FLOPWATCH_FOR_EACH_OP(FLOPWATCH_COMPILE_OP)

template OpParsers parsers_of<BuiltInOps>();

}  // namespace flopwatch::detail
