// Tables as people type them and other programs print them.

#include <string>

#include "flopwatch/estimate/device_files.hpp"
#include "io/workloads.hpp"

namespace flopwatch::test::spreadsheet_test {

using namespace workloads;

constexpr const char* first_table = "net,M,N,K,,,,\nfc,32,5,128,,,,\n,,,,,,,\n";

TEST_CASE("a second table is read by its own headings, with their remarks") {
  const std::string second =
      "net,W (pixels),H (pixels),C (inputs),N (images),K (outputs),R (rows),S (columns)\n";
  CHECK(listed(first_table + second + "stem,20,12,3,2,8,5,3\n") ==
        Lines{"1 matmul 32x5x128", "1 conv mb2ic3ih12iw20oc8kh5kw3"});
}

TEST_CASE("a row below unknown headings is not read by the table above them") {
  for (const std::string headings :
       {"net,Breite,Hoehe,Kanaele\n", "net,dim0,dim1,dim2\n", "net,seq,heads,\n", "#,x,y,z\n"}) {
    CHECK_THAT(refused(first_table + headings + "stem,20,12,3\n"),
               StartsWith("log:5: the row is below the headings '"));
    CHECK(listed(first_table + headings) == Lines{"1 matmul 32x5x128"});
  }
  for (const std::string between :
       {"relu,n/a,n/a,n/a\n", ",(rows),(columns),(inner)\n", "Decoder,,,\n", "-,-,-,-\n"})
    CHECK(listed(first_table + between + "fc,32,5,128\n") == Lines{"2 matmul 32x5x128"});
}

TEST_CASE("a remark in a heading never makes it another column") {
  CHECK(only("c,k,h,r,S (stride),P (padding)\n1,2,9,3,2,1") == "1 conv mb1ic1ih9oc2kh3sh2ph1");
  CHECK(only("Channels (in),Channels (out),H (input),H (kernel),Input (MB)\n1,2,9,3,7") ==
        "1 conv mb1ic1ih9oc2kh3");
  CHECK(only("M,N (batch size),K,M (padded)\n2,3,4,8") == "1 matmul 2x3x4");
}

TEST_CASE("a remark that changes what the cells mean is refused") {
  for (const std::string headings :
       {"M (thousands),N,K", "m (x1000),n,k", "m,n,k [log2]", "m,n,k,count (millions)",
        "c,k,kernel,Size (output)", "C (per group),k,h,kernel", "c,k,h,kernel,padding (total)",
        "c,k,h,kernel,dilation (0-based)"})
    CHECK_THAT(refused(headings + "\n2,3,4\n"), StartsWith("log:1: the remark in '"));
  CHECK(only("c (total),k,h (without padding),kernel,count (total)\n1,2,9,3,4") == "4 conv mb1ic1ih9oc2kh3");
  CHECK_FALSE(read("m,n,k,count,ms (total)\n2,3,4,5,50\n").entries().at(0).logged_total_seconds);
  CHECK(read("m,n,k,ms (per call)\n2,3,4,500\n").entries().at(0).logged_total_seconds == 0.5);
}

TEST_CASE("a number that its comma has cut is refused, though the row fits the headings") {
  CHECK_THAT(refused("m,n,k,note\n1,024,8,8\n"), StartsWith("log:2: '1,024' seems to be one number"));
  CHECK(only("m,n,k,name\n2,3,4,007") == "1 matmul 2x3x4");
  CHECK_THAT(refusal([] {
               return detail::DeviceCsvReader(
                          "name,f32_tflops,bandwidth_gb_per_s,memory_gib,watts\nA,19.5,2,039,80\n")
                   .devices();
             }),
             ContainsSubstring("'2,039' seems to be one number"));
}

TEST_CASE("a rule, a total and repeated headings are no devices") {
  const std::string table = "| name | f32_tflops | bandwidth_gb_per_s |\n|:--|--:|--:|\n| A | 2 | 30 |\n";
  const auto devices =
      detail::DeviceCsvReader(table + "| GPU | FP32 TFLOPS | Bandwidth (GB/s) |\n| B | 4 | 50 |\n").devices();
  REQUIRE(devices.size() == 2);
  CHECK(devices[1].f32_flops_per_second == 4e12);
  CHECK(detail::DeviceCsvReader("name,f32_tflops,bandwidth_gb_per_s\nA,2,30\nGrand Total,2,30\n")
            .devices()
            .size() == 1);
  CHECK_THAT(
      refusal([&] {
        return detail::DeviceCsvReader(table + "| name | bandwidth_gb_per_s | f32_tflops |\n").devices();
      }),
      StartsWith("line 4 starts a second table"));
}

TEST_CASE("the headings of DeepBench's sheets are read") {
  const Workload workload = read(
      "Dense Matrix Multiplication,Source,M,N,K,A Transpose,B Transpose,,Time (msec)\n"
      ",Speech,96,8,48,T,N,,0.25\n"
      "Sparse Matrix Multiplication,Source,M,N,K,A Transpose,B Transpose,Sparsity\n"
      ",Speech,96,8,48,N,N,0.9\n"
      "Convolution,,,\n"
      ",Source,W (input - time),H (input),C (channels),N (batch size),K  (number of filters),S (filter "
      "width),"
      "R (filter height),pad_w,pad_h,Horizontal Stride,Vertical Stride,P,Q\n"
      ",Speech,41,12,1,4,8,5,3,2,1,2,1,12,21\n"
      "Recurrent Layers - GRU,Source,Hidden units,N,Timesteps\n"
      ",Speech,64,4,10\n");
  CHECK(listed(workload) == Lines{"1 matmul 96x8x48 transpose_a", "!1 sparse matmul 96x8x48",
                                  "1 conv mb4ic1ih12iw41oc8kh3kw5sw2ph1pw2", "!1 Recurrent Layers - GRU"});
  CHECK(workload.entries().at(0).logged_total_seconds == 0.25e-3);
}

TEST_CASE("the output of rocblas-bench is the op of its command") {
  const std::string command =
      "rocblas-bench -f gemm_strided_batched -r f32_r --transposeA T --transposeB N -m 48 -n 6 -k 32 --lda "
      "32 "
      "--stride_a 1536 --ldb 32 --stride_b 192 --beta 1 --ldc 48 --stride_c 288 --batch_count 3";
  const std::string headings =
      "transA,transB,M,N,K,alpha,lda,stride_a,beta,ldb,stride_b,ldc,stride_c,batch_count,";
  const std::string row = "T,N,48,6,32,1,32,1536,1,32,192,48,288,3, 5.5, 10";
  CHECK(only(command) == "1 matmul 6x48x32 batch=3 transpose_b accumulate");
  CHECK(only("function," + headings + "rocblas-Gflops,us\ngemm_strided_batched," + row) == only(command));
  CHECK(only("us,rocblas-Gflops," + headings + "\n10,5.5,T,N,48,6,32,1,32,1536,1,32,192,48,288,3,") ==
        only(command));
  const Workload checked = read(headings + "rocblas-Gflops,us,CPU-Gflops,us\n" + row + ",1,50\n");
  CHECK(listed(checked) == Lines{only(command)});
  CHECK(checked.entries().at(0).logged_total_seconds == 10 * 1e-6);
  CHECK(checked.entries().at(0).changes ==
        Lines{"the table names no type of A and B, so it is taken as f32_r"});
  CHECK(only("M,N,lda,ldb,side,uplo,transA,diag,rocblas-Gflops,us\n8,8,8,8,L,U,N,N,1,2") ==
        "!1 a BLAS function other than gemm");
}

TEST_CASE("the output of hipblaslt-bench is the op of its command") {
  const std::string output =
      "with 8.0 GB memory, max. SCLK 1000 MHz, max. MCLK 900 MHz, compute capability 9.0\n"
      "[0]:transA,transB,grouped_gemm,batch_count,m,n,k,alpha,lda,stride_a,beta,ldb,stride_b,ldc,stride_c,"
      "a_type,b_type,c_type,d_type,compute_type,scaleA,activation_type,bias_vector,bias_type,hipblaslt-"
      "Gflops,us\n"
      "    N,T,0,1,48,6,32,1,48,1536,0,6,192,48,288,bf16_r,bf16_r,bf16_r,bf16_r,f32_r,0,relu,1,no type,2,9\n"
      "    --Solution index: 7\n";
  const std::string op = only(
      "hipblaslt-bench --transA N --transB T -m 48 -n 6 -k 32 -r bf16_r --bias_vector --activation_type "
      "relu");
  CHECK(op == "1 matmul 6x48x32 transpose_a bias activation=relu dtype=bf16");
  CHECK(listed(output + output) == Lines{'2' + op.substr(1)});
  CHECK(changes(output).empty());
}

TEST_CASE("a row named #1 is a row, and a comment is still a comment") {
  CHECK(listed("name,m,n,k\n#1,2,3,4\n#2 head,5,6,7\n# old,8,8,8\n#old,9,9,9\n#3 is \"odd\n") ==
        Lines{"1 matmul 2x3x4", "1 matmul 5x6x7"});
  CHECK(listed("m,n,k\n#8,8,8\n2,3,4\n") == Lines{"1 matmul 2x3x4"});
}

TEST_CASE("an empty cell that could mean the value above it is refused by its heading") {
  CHECK_THAT(refused("m,n,k,Batch Size\n2,3,4,\n"),
             StartsWith("log:2: the cell under 'Batch Size' has no number"));
  CHECK_THAT(refused("N,c,k,h,r\n8,1,1,9,3\n,1,1,9,3\n"), StartsWith("log:3: the cell under 'N'"));
  CHECK_THAT(refused("m,n,k,calls\n2,3,4,n/a\n"), StartsWith("log:2: the cell under 'calls'"));
  CHECK_THAT(refused("m,n,k,type\n2,3,4,f16\n2,3,4,\n"), StartsWith("log:3: the cell under 'type' is empty"));
  CHECK_THAT(refused("c,k,h,r,stride\n1,1,9,3,2\n1,1,9,3,\n"), StartsWith("log:3: the cell under 'stride'"));
  CHECK(only("c,k,h,r,stride,groups\n1,1,9,3,2,\n1,1,9,3,-,") ==
        "1 conv mb1ic1ih9oc1kh3sh2 | 1 conv mb1ic1ih9oc1kh3");
}

TEST_CASE("a cell may give a height and a width as a tuple") {
  const std::string headings = "c,k,input,kernel\n1,2,9,";
  for (const std::string cell :
       {"\"(3, 5)\"", "(3, 5)", "[3,5]", "3 x 5", "3X5", "3\u00d75", "3*5", "\"3,5\""})
    CHECK(only(headings + cell) == "1 conv mb1ic1ih9iw9oc2kh3kw5");
  for (const std::string cell : {"\"(3,)\"", "\"(3, 3, 3)\"", "3x"})
    CHECK_THAT(refused(headings + cell + '\n'), ContainsSubstring("is not a height and a width"));
  CHECK_THAT(refused("c,k,input,kernel\n1,2,\"224,224\",3\n"), ContainsSubstring("one number or two"));
  CHECK(only("c;k;input;kernel\n1;2;1,024;3,0") == "1 conv mb1ic1ih1024oc2kh3");
}

TEST_CASE("a time may carry its unit, or be missing") {
  const auto seconds = [](const std::string& heading, const std::string& cell) {
    return read("m;n;k;" + heading + "\n2;3;4;" + cell + '\n').entries().at(0).logged_total_seconds;
  };
  CHECK(seconds("time (ms)", "1.5 ms") == 1.5 * 1e-3);
  CHECK(seconds("time (ms)", "2,5 \u00b5s") == 2.5 * 1e-6);
  CHECK(seconds("Time", "4s") == 4);
  CHECK_FALSE(seconds("Time", "4"));
  for (const char* const cell : {"n/a", "N/A", "#N/A", "-", "NaN", ""})
    CHECK_FALSE(seconds("time (ms)", cell));
  CHECK_THAT(refused("m,n,k,ms\n2,3,4,5 kg\n"), StartsWith("log:2: the time: '5 kg'"));
  CHECK(only("m,n,k,dtype,lda,trans_a\n2,3,4,n/a,n/a,n/a") == "1 matmul 2x3x4");
}

TEST_CASE("NaN, as pandas prints a missing value, is an unknown figure of a device") {
  const DeviceSpec device = parse_devices("name,f32_tflops,f16_tflops,bandwidth_gb_per_s\nA,1,NaN,2\n").at(0);
  CHECK(device.f32_flops_per_second == 1e12);
  CHECK_FALSE(device.f16_flops_per_second);
}

TEST_CASE("a row of sums or means is no shape") {
  for (const std::string label : {"Sum", "MEAN", "Total (all layers)"})
    CHECK(listed("id,what,m,n,k\n1,fc,2,3,4\n," + label + ",2,3,4\n") == Lines{"1 matmul 2x3x4"});
}

}  // namespace flopwatch::test::spreadsheet_test
