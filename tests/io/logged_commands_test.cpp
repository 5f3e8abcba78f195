// The command lines that MIOpen, rocBLAS and hipBLASLt log.

#include <string>

#include "io/workloads.hpp"

namespace flopwatch::test::logged_commands_test {

using namespace workloads;

TEST_CASE("one log may hold the commands of three libraries") {
  CHECK(listed(std::string(rocm_text)) == Lines{"1 conv mb2ic4ih9oc16kh3ph1 pass=backward-data dtype=f16",
                                                "1 matmul 20x30x10 transpose_b",
                                                "1 matmul 8x16x12 bias dtype=bf16"});
}

TEST_CASE("MIOpenDriver's defaults are its own, and give all three passes") {
  CHECK(listed("MIOpenDriver conv\n") == Lines{"1 conv mb100ic3ih32oc32kh3",
                                               "1 conv mb100ic3ih32oc32kh3 pass=backward-data",
                                               "1 conv mb100ic3ih32oc32kh3 pass=backward-weights"});
  CHECK(only("MIOpenDriver conv -F 5 -b 1") ==
        "1 conv mb100ic3ih32oc32kh3 bias | 1 conv mb100ic3ih32oc32kh3 pass=backward-weights");
}

TEST_CASE("MIOpenDriver's long and short flags name the same sides") {
  const std::string expected = "1 conv g2mb3ic4ih20iw21oc6kh3kw5sh2sw3ph1pw4dh1dw2 dtype=bf16";
  CHECK(only("MIOpenDriver convbfp16 -n 3 -c 4 -H 20 -W 21 -k 6 -y 3 -x 5 -p 1 -q 4 -u 2 -v 3 -l 2 -j 3 -g 2 "
             "-F 1 -S -1 -! 0") == expected);
  CHECK(only("MIOpenDriver.exe convbfp16 --batchsize 3 --in_channels 4 --in_h 20 --in_w 21 --out_channels 6 "
             "--fil_h 3 --fil_w 5 \\\n"
             "  --pad_h 1 --pad_w 4 --conv_stride_h 2 --conv_stride_w 3 --dilation_h 2 --dilation_w 3 "
             "--group_count 2 \\\n"
             "  --forw 1 --fil_d 9 > out.txt 2>&1") == expected);
  CHECK(only("MIOpenDriver conv -F 1 -y 5 -x 5 -p 9 -z same") == "1 conv mb100ic3ih32oc32kh5ph2");
  CHECK(changes("MIOpenDriver conv -F 1") == Lines{"the layout was NCHW, and is now channels-last"});
  CHECK(changes("MIOpenDriver conv -F 1 --in_layout NHWC").empty());
}

TEST_CASE("MIOpen's searches and commented commands are not work, and its other work is skipped") {
  const Workload workload = read(
      "MIOpen(HIP): Command [LogCmdFindConvolution] ./bin/MIOpenDriver conv -F 1\n# MIOpenDriver conv -F 1\n"
      "Linking MIOpenDriver now\nMIOpenDriver bnorm -n 4\nMIOpenDriver conv -F 1 -m trans\nMIOpenDriver conv "
      "-F 1 -_ 3\nMIOpenDriver convint8 -F 1\n");
  CHECK(listed(workload) == Lines{"!1 bnorm", "!1 deconv mb100ic3ih32oc32kh3 pass=forward",
                                  "!1 conv mb100ic3ih32oc32kh3_id32kd3 pass=forward",
                                  "!1 conv mb100ic3ih32oc32kh3 dtype=int8"});
  CHECK_THAT(workload.notes().back(), ContainsSubstring("searches"));
}

TEST_CASE("a column-major product swaps its operands") {
  const std::string sizes = " -m 3 -n 4 -k 5 ";
  CHECK(only("rocblas-bench -f gemm" + sizes + "--transposeA T --lda 9 --ldb 7 --ldc 8 --beta -1.5") ==
        "1 matmul 4x3x5 transpose_b lda=7 ldb=9 ldc=8 accumulate");
  CHECK(only("hipblaslt-bench" + sizes + "--transB T") == "1 matmul 4x3x5 transpose_a dtype=f16");
  CHECK(only("rocblas-bench -f gemm_ex" + sizes +
             "--a_type f16_r --b_type bf16_r --c_type f32_r --d_type f32_r") ==
        "1 matmul 4x3x5 dtype=bf16 b_dtype=f16 c_dtype=f32");
  CHECK(only("rocblas-bench --function=gemm -r d --sizem 2") == "1 matmul 128x2x128 dtype=f64");
}

TEST_CASE("a batch of products keeps a broadcast, and is made dense where it was interleaved") {
  const std::string batched = "rocblas-bench -f gemm_strided_batched -m 3 -n 4 -k 5 --batch_count 6 ";
  CHECK(only(batched + "--stride_a 0 --stride_b 20 --stride_c 12") == "1 matmul 4x3x5 batch=6 broadcast_b");
  CHECK(only(batched + "--ldb 8 --stride_b 32") == "1 matmul 4x3x5 batch=6 lda=8");
  CHECK(only(batched + "--ldb 30 --stride_b 5") == "1 matmul 4x3x5 batch=6");
  CHECK_THAT(changes(batched + "--ldb 30 --stride_b 5").at(0), ContainsSubstring("interleaved"));
  CHECK(only("rocblas-bench -f gemm_batched --batch 2") == "1 matmul 128x128x128 batch=2");
  CHECK(only("rocblas-bench -f gemm --batch_count 2") == "1 matmul 128x128x128");
}

TEST_CASE("hipBLASLt's flags without values, its epilogues and its TF32 are read") {
  CHECK(only("hipblaslt-bench --flush --bias_vector -r f32_r --solution_index -1 --activation_type relu "
             "--compute_type xf32_r") == "1 matmul 128x128x128 bias activation=relu math=tf32");
  const std::string gelu = "hipblaslt-bench -m 3 -n 3 -k 5 -r f32_r --activation_type gelu";
  CHECK(only(gelu) == "1 matmul 3x3x5 activation=gelu-tanh");
  CHECK(only(gelu + " --gradient") == "1 matmul 3x3x5 derivative=gelu-tanh");
  CHECK(changes(gelu).empty());
  CHECK(changes("hipblaslt-bench -m 3 -n 4 -k 5 --alpha 2 --next_year 1") ==
        Lines{"left out: scales", "left out: the unknown flag next_year"});
  CHECK(only("hipblaslt-bench --a_type f8_r") == "!1 matmul 128x128x128 dtype=f16:f8:f16");
  CHECK(only("hipblaslt-bench --grouped_gemm -m 1 -m 2") == "!1 grouped gemm");
  CHECK(only("rocblas-bench --api 1 -f axpy -r f32_r -n 8") == "!1 axpy");
}

TEST_CASE("a malformed command is refused with its cause") {
  for (const auto& [line, cause] :
       {std::pair{"MIOpenDriver conv -n many", "--batchsize: 'many' is not a whole number"},
        {"MIOpenDriver conv -n", "--batchsize needs a value"},
        {"MIOpenDriver conv -n 2 --batchsize 3", "given as '2' and as '3'"},
        {"MIOpenDriver conv --batchsze 3", "no flag 'batchsze'"},
        {"MIOpenDriver conv -F 8", "--forw is 8"},
        {"MIOpenDriver conv -g 2", "2 groups must divide"},
        {"MIOpenDriver conv -u 0 -z same", "must be from 1"},
        {"MIOpenDriver convfp64", "is not conv,"},
        {"rocblas-bench -m 4", "needs -f"},
        {"rocblas-bench -f gemm -m -4", "negative"},
        {"rocblas-bench -f gemm -r float", "'float' is not a type"},
        {"hipblaslt-bench --transA X", "not N, T or C"},
        {"hipblaslt-bench -m 1 2", "'2' follows no flag"}})
    CHECK_THAT(refused(std::string(line) + '\n'), StartsWith("log:1: ") && ContainsSubstring(cause));
}

TEST_CASE("the counts of uniq -c are read, and other numbers before a line are said not to be counts") {
  const Workload counted = read("     53 hipblaslt-bench -m 8\n    100 hipblaslt-bench -m 8\n");
  CHECK(listed(counted) == Lines{"153 matmul 128x8x128 dtype=f16"});
  CHECK_THAT(counted.notes().at(0), ContainsSubstring("uniq -c"));
  for (const std::string before : {"53 ", "    53\t", "1234567 "}) {
    const Workload numbered = read(before + "hipblaslt-bench -m 8\n");
    CHECK(numbered.entries().at(0).count == 1);
    CHECK_THAT(numbered.notes().at(0), ContainsSubstring("not as counts"));
  }
}

TEST_CASE("a command is found after a file or folder of the same name") {
  CHECK(only("rocblas-bench.log:./rocblas-bench -f gemm") == "1 matmul 128x128x128");
}

TEST_CASE("a command that is wrapped, shares its line or names a file of sizes is refused") {
  for (const auto& [text, cause] :
       {std::pair{"Command [LogCmdConvolution] MIOpenDriver conv -n 8\nloss 0.5\n", "log:1: it ends sooner"},
        {"rocblas-bench -f gemm -m 8\n-n 8 -k 8\n", "log:2: this seems to go on"},
        {"rocblas-bench -f gemm -m 40\n96 -n 8 -k 8\n", "log:2: this seems to go on"},
        {"rocblas-bench -f gemm -m 8; rocblas-bench -f gemm -m 9\n", "log:1: two calls share"},
        {"hipblaslt-bench -m 8 && MIOpenDriver conv\n", "log:1: two calls share"},
        {"hipblaslt-bench --yaml sizes.yaml\n", "log:1: this command takes its sizes"},
        {"[LogCmdFindConvolution] MIOpenDriver conv -F 1\n", "only MIOpen's searches"}})
    CHECK_THAT(refused(text), ContainsSubstring(cause));
  CHECK(only("hipblaslt-bench -m 8 # not hipblaslt-bench -m 9\n----") == "1 matmul 128x8x128 dtype=f16");
}

TEST_CASE("commands that differ only in their scales are one op, unless a scale is 0 or 1") {
  const std::string beta = "rocblas-bench -f gemm --alpha 0.3 --beta ";
  CHECK(only(beta + "0.9\n" + beta + "0\n" + beta + "-7\n" + beta + "1") ==
        "3 matmul 128x128x128 accumulate | 1 matmul 128x128x128");
  CHECK_THAT(refused(beta + "2\n" + beta + "2x\n"), StartsWith("log:2: --beta"));
}

TEST_CASE("a call behind a progress bar counts, and one in a comment is noted") {
  const std::string call = "./rocblas-bench -f gemm -r f32_r -m 24 -n 8 -k 16\n";
  CHECK(listed("######     40.5% " + call + "## 9%" + call) == Lines{"2 matmul 8x24x16"});
  const Workload workload = read(call + "# 50% slower: " + call + "## " + call);
  CHECK(listed(workload) == Lines{"1 matmul 8x24x16"});
  REQUIRE(workload.notes().size() == 1);
  CHECK_THAT(workload.notes()[0], ContainsSubstring("ignored 2 lines with a call in a comment"));
}

}  // namespace flopwatch::test::logged_commands_test
