#include "flopwatch/core/kernel_type.hpp"

#include <cstddef>
#include <string>

#include "support/catch.hpp"
#include "support/refusal.hpp"

namespace flopwatch::test::kernel_type {

TEST_CASE("each row of the table of types leads back to itself") {
  for (std::size_t row = 0; row < detail::dtype_facts.size(); ++row) {
    const auto dtype = static_cast<DType>(row);
    INFO(name_of(dtype));
    CHECK(detail::visit_dtype(dtype, []<class T>(T) { return dtype_of<T>; }) == dtype);
  }
  CHECK_THAT(
      refusal([] { detail::visit_dtype(static_cast<DType>(detail::dtype_facts.size()), [](auto) {}); }),
      ContainsSubstring("no element type"));
}

TEST_CASE("a type without tuned kernels is refused, and never taken for another") {
  CHECK(detail::by_kernel_type(DType::f32, 1, 2, 3) == 1);
  CHECK(detail::by_kernel_type(DType::f16, 1, 2, 3) == 2);
  CHECK(detail::by_kernel_type(DType::bf16, 1, 2, 3) == 3);
  for (const DType dtype : {DType::f64, DType::i64, DType::i32, DType::u8})
    CHECK_THAT(refusal([&] { detail::by_kernel_type(dtype, 1, 2, 3); }, ErrorKind::cannot_run),
               ContainsSubstring("not " + std::string(name_of(dtype))));
}

}  // namespace flopwatch::test::kernel_type
