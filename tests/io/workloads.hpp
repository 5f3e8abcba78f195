#pragma once

// A short text in each format that a workload is read from, and ways to look at what is read.

#include <array>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/replay/workload.hpp"
#include "support/refusal.hpp"

namespace flopwatch::test::workloads {

using Lines = std::vector<std::string>;

inline Workload read(const std::string& text) {
  std::istringstream stream(text);
  Workload workload;
  workload.read(stream, "log");
  return workload;
}

/// "2 matmul 4x5x6" for each entry. A type of f32 is left out, and work that is skipped has a "!" in front.
inline Lines listed(const Workload& workload, const WorkloadOverrides& overrides = {}) {
  Lines lines;
  for (const WorkloadEntry& entry : workload.entries(overrides)) {
    std::string name = entry.name;
    if (const std::size_t at = name.find(" dtype=f32"); at != std::string::npos) name.erase(at, 10);
    lines.push_back(detail::concat(entry.op ? "" : "!", entry.count, ' ', name));
  }
  return lines;
}

inline Lines listed(const std::string& text) { return listed(read(text)); }

/// Of a text that is one line.
inline std::string only(const std::string& line) { return detail::join(listed(line + '\n'), " | "); }
inline Lines changes(const std::string& line) { return read(line + '\n').entries().at(0).changes; }

inline std::string refused(const std::string& text) {
  return refusal([&] { read(text); });
}

inline constexpr std::string_view verbose_text =
    "onednn_verbose,v1,info,cpu,runtime:OpenMP,nthr:4\n"
    "onednn_verbose,v1,primitive,exec,cpu,reorder,jit:uni,undef,src:f32::blocked:abcd::f0 "
    "dst:f32::blocked:Acdb8a::f0,,,8x4x3x3,1\n"
    "onednn_verbose,v1,primitive,exec,cpu,convolution,jit:avx2,forward_inference,src:f32::blocked:acdb::f0 "
    "wei:f32:a:blocked:Acdb8a::f0 bia:f32:a:blocked:a::f0 "
    "dst:f32::blocked:acdb::f0,attr-post-ops:eltwise_relu,"
    "alg:convolution_direct,mb3_ic4oc8_ih9oh9kh3sh1dh0ph1_iw9ow9kw3sw1dw0pw1,6\n"
    "onednn_verbose,v1,primitive,exec,cpu,inner_product,gemm:jit,backward_weights,src:f32::blocked:ab::f0 "
    "wei:f32::blocked:ab::f0 bia:undef::undef::: dst:f32::blocked:ab::f0,,,mb3ic20oc10,1\n"
    "onednn_verbose,v1,primitive,exec,cpu,matmul,brg:avx2,undef,src:f32::blocked:abc::f0 "
    "wei:f32::blocked:acb::f0 dst:f32::blocked:abc::f0,,,2x5x7:2x7x6,2\n";

inline constexpr std::string_view benchdnn_text =
    "# A small network\n"
    "--reset --mb=4 --dir=FWD_D,BWD_W\n"
    "ic3ih16oc8kh3ph1n\"stem*2\"\n"
    "--dt=f32, \\\n"
    "     bf16\n"
    "g2ic8ih8iw6oc8kh3kw1sh2n\"odd\"\n"
    "--reset\n"
    "3x4x5:1x5x6_n\"head*3\"\n"
    "mb7ic24oc10\n";

inline constexpr std::string_view rocm_text =
    "MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver convfp16 -n 2 -c 4 -H 9 -W 9 -k 16 -y 3 -x "
    "3 "
    "-p 1 -q 1 -u 1 -v 1 -l 1 -j 1 -m conv -g 1 -F 2 -t 1\n"
    "./rocblas-bench -f gemm -r f32_r --transposeA T --transposeB N -m 30 -n 20 -k 10 --alpha 1 --lda 10 "
    "--ldb 10 --beta 0 --ldc 30\n"
    "hipblaslt-bench --api_method c -m 16 -n 8 -k 12 --lda 16 --ldb 12 --ldc 16 --ldd 16 --alpha 1.000000 "
    "--beta 0.000000 --transA N --transB N --batch_count 1 --bias_vector --bias_source d --a_type bf16_r "
    "--b_type bf16_r --c_type bf16_r --d_type bf16_r --compute_type f32_r\n";

inline constexpr std::string_view ops_text =
    "matmul 4x5x6 transpose_b bias dtype=f16\n"
    "conv mb1ic2ih5oc3kh3 pass=backward-data  # a remark\n"
    "add count=100\n";

inline constexpr std::string_view table_text =
    "name,m,n,k,in_channels,out_channels,height,kernel,stride,count,time (ms)\n"
    "\"fc, last\",4,5,6,,,,,,2,0.5\n"
    "stem,,3,,4,8,12,3x1,2,1,1.25\n";

inline constexpr std::array texts{verbose_text, benchdnn_text, rocm_text, ops_text, table_text};

}  // namespace flopwatch::test::workloads
