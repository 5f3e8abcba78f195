// oneDNN's verbose log, in the form of each version.

#include <string>

#include "io/workloads.hpp"

namespace flopwatch::test::verbose_log_test {

using namespace workloads;

/// A line of today's form. The descriptors are short: "src:f32:ab".
std::string line(const std::string& head, const std::string& tensors, const std::string& attributes,
                 const std::string& problem, const std::string& time = "1") {
  std::string descriptors;
  for (const std::string_view tensor : detail::split(tensors, " ")) {
    const std::vector<std::string_view> parts = detail::split(tensor, ":");
    descriptors += detail::concat(descriptors.empty() ? "" : " ", parts.at(0), ':', parts.at(1),
                                  "::blocked:", parts.at(2), ':', parts.size() > 3 ? parts[3] : "", ":f0");
  }
  return detail::concat("onednn_verbose,v1,primitive,exec,cpu,", head, ',', descriptors, ',', attributes,
                        ",,", problem, ',', time);
}

constexpr const char* plain = "src:f32:ab wei:f32:ab dst:f32:ab";
constexpr const char* images = "src:f32:acdb wei:f32:abcd dst:f32:acdb";

std::string matmul(const std::string& tensors, const std::string& problem,
                   const std::string& attributes = "") {
  return line("matmul,any,undef", tensors, attributes, problem);
}

TEST_CASE("a verbose log gives its ops, and the rest as skipped") {
  CHECK(listed(std::string(verbose_text)) ==
        Lines{"!1 reorder", "1 conv mb3ic4ih9oc8kh3ph1 bias activation=relu constant_weights",
              "1 matmul 10x20x3 transpose_a", "1 matmul 5x6x7 batch=2 transpose_b"});
}

TEST_CASE("each version's line for a convolution gives the same op and time") {
  const std::string problem =
      "alg:convolution_direct,mb2_ic8oc16_ih7oh4kh3sh2dh0ph1_iw7ow4kw3sw2dw0pw1,0.25\n";
  const std::string head = "convolution,jit:avx2,forward_training,";
  const std::string first = head +
                            "src_f32::blocked:aBcd8b:f0 wei_f32::blocked:ABcd8b8a:f0 bia_f32::blocked:a:f0 "
                            "dst_f32::blocked:aBcd8b:f0,";
  const std::string second = head +
                             "src_f32:a:blocked:aBcd8b::f0 wei_f32:a:blocked:ABcd8b8a::f0 "
                             "bia_f32:a:blocked:a::f0 dst_f32:a:blocked:aBcd8b::f0,";
  const std::string third = head +
                            "src:f32:a:blocked:aBcd8b::f0 wei:f32:a:blocked:ABcd8b8a::f0 "
                            "bia:f32:a:blocked:a::f0 dst:f32:a:blocked:aBcd8b::f0,";
  for (const std::string& start :
       {"mkldnn_verbose,exec," + head + "fsrc:nChw8c fwei:OIhw8i8o fbia:x fdst:nChw8c,",
        "mkldnn_verbose,exec,cpu," + first, "dnnl_verbose,exec,cpu," + first + "scratchpad_mode:user;,",
        "dnnl_verbose,1607393146371.002930,exec,cpu," + first + ",",
        "onednn_verbose,exec,gpu:0," + second + "attr-scratchpad:user ,",
        "onednn_verbose,primitive,exec,cpu," + second + ",",
        "onednn_verbose,v1,1700000000000.5,primitive,exec,cpu," + third + ","}) {
    INFO(start);
    const Workload workload = read(start + problem);
    CHECK(listed(workload) == Lines{"1 conv mb2ic8ih7oc16kh3sh2ph1 bias constant_weights"});
    CHECK(workload.entries().at(0).logged_total_seconds == 0.25e-3);
    CHECK_THAT(workload.entries().at(0).changes.at(0), ContainsSubstring("8") && EndsWith("channels-last"));
  }
}

TEST_CASE("each version's matmul problem gives the same op") {
  for (const std::string problem : {"b2m3n5k4", "2x3x4:2x4x5:2x3x5", "2x3x4:2x4x5"})
    CHECK(only(matmul("src:f32:abc wei:f32:abc dst:f32:abc", problem)) == "1 matmul 3x5x4 batch=2");
  CHECK(
      only("onednn_verbose,primitive,exec,cpu,gemm_api,,undef,src_f32::blocked:ba:f0 wei_f32::blocked:ab:f0 "
           "dst_f32::blocked:ab:f0,lda:8 attr-post-ops:sum:1 ,,3x4:4x5,0.1") ==
      "1 matmul 3x5x4 transpose_a lda=8 accumulate");
}

TEST_CASE("the gemm functions of oneDNN 2.7 log one field less, and their scales with an exponent") {
  const std::string start =
      "onednn_verbose,exec,cpu,gemm_api,,undef,src_f32::blocked:ab:f0 wei_f32::blocked:ba:f0 "
      "dst_f32::blocked:ab:f0,";
  CHECK(only(start + ",3x4:4x5,0.5") == "1 matmul 3x5x4 transpose_b");
  const std::string sum = start + "lda:8 attr-post-ops:sum:1.000000e+00 ,3x4:4x5,5.000000e-01";
  CHECK(only(sum) == "1 matmul 3x5x4 transpose_b lda=8 accumulate");
  CHECK(changes(sum).empty());
  CHECK(read(sum).entries().at(0).logged_total_seconds == 0.5e-3);
}

TEST_CASE("a size that oneDNN 1 was given at run time skips its line alone") {
  CHECK(only(matmul(plain, "m3n5k4") + '\n' + matmul(plain, "m-9223372036854775808n5k4")) ==
        "1 matmul 3x5x4 | !1 matmul m*n5k4");
}

TEST_CASE(
    "a verbose line in quotes or in a spreadsheet's row is read, and one with other separators is refused") {
  const std::string text = matmul(plain, "3x4:4x5");
  for (const std::string& changed :
       {'"' + text + '"', text + ",,,", R"({"log":")" + text + R"(\n","time":"1"})"}) {
    CHECK(only(changed) == "1 matmul 3x5x4");
    CHECK(read(changed).entries().at(0).logged_total_seconds == 1e-3);
  }
  for (const char* const separator : {";", "\t", "\",\"", ", "}) {
    CHECK_THAT(refused(detail::concat(text, '\n', detail::join(detail::split(text, ","), separator), '\n')),
               StartsWith("log:2: ") && ContainsSubstring("use the log as it was written"));
  }
}

TEST_CASE("a logged matmul keeps its transposes, strides, broadcasts and types") {
  CHECK(only(matmul("src:f32:ba wei:f32:ba dst:f32:ab", "3x4:4x5")) ==
        "1 matmul 3x5x4 transpose_a transpose_b");
  CHECK(only(matmul("src:f32:ab:9x1 wei:f32:ba:1x7 dst:f32:ab", "3x4:4x5")) ==
        "1 matmul 3x5x4 transpose_b lda=9 ldb=7");
  CHECK(only(matmul("src:bf16:ab wei:bf16:BA16a64b2a dst:f32:ab", "3x4:4x5")) ==
        "1 matmul 3x5x4 constant_b dtype=bf16 c_dtype=f32");
  const std::string four = "src:f32:abcd wei:f32:abcd dst:f32:abcd";
  CHECK(only(matmul(four, "2x3x4x5:1x1x5x6")) == "1 matmul 4x6x5 batch=6 broadcast_b");
  CHECK(only(matmul(four, "2x1x4x5:1x3x5x6")) == "1 matmul 4x6x5 batch=6");
  CHECK(changes(matmul(four, "2x1x4x5:1x3x5x6")) ==
        Lines{"a factor that was broadcast in part is now stored in full"});
  const std::string heads = matmul("src:f32:acbd wei:f32:acdb dst:f32:abcd", "2x3x4x5:2x3x5x6");
  CHECK_THAT(changes(heads).at(0), StartsWith("the layout acbd"));
}

TEST_CASE("an inner product's three passes are three matmuls") {
  const auto pass = [](const std::string& name, const std::string& tensors = plain) {
    return only(line("inner_product,gemm," + name, tensors, "", "mb2ic3ih2iw2oc5"));
  };
  CHECK(pass("forward_training") == "1 matmul 2x5x12 transpose_b");
  CHECK(pass("backward_data") == "1 matmul 2x12x5");
  CHECK(pass("backward_weights") == "1 matmul 5x12x2 transpose_a");
  CHECK(pass("forward_training", "src:f32:ab wei:f32:ba dst:f32:ab") == "1 matmul 2x5x12");
}

TEST_CASE("post-ops are fused where an epilogue can, and named where not") {
  const auto with = [](const std::string& post_ops) {
    return matmul(plain, "3x4:4x5", "attr-post-ops:" + post_ops);
  };
  CHECK(only(with("binary_add:f32:3:ab+eltwise_gelu_erf")) == "1 matmul 3x5x4 residual activation=gelu");
  CHECK(changes(with("binary_add:f32:3:ab+eltwise_gelu_erf")).empty());
  for (const char* const name : {"eltwise_gelu_tanh", "eltwise_gelu"}) {
    CHECK(only(with(name)) == "1 matmul 3x5x4 activation=gelu-tanh");
    CHECK(changes(with(name)).empty());
  }
  CHECK(only(with("sum+eltwise_clip:0:6")) == "1 matmul 3x5x4 accumulate activation=relu6");
  CHECK(only(with("eltwise_relu:0.1+binary_add:f32:2")) == "1 matmul 3x5x4");
  CHECK(changes(with("eltwise_relu:0.1+binary_add:f32:2")) ==
        Lines{"left out: the fused relu", "left out: the fused add"});
  CHECK(changes(with("eltwise_relu+sum")) == Lines{"left out: the fused sum"});
  CHECK(only(line("convolution,jit,forward_inference", images, "oscale:0:2;post_ops:'sum;eltwise_relu;';",
                  "mb1_ic2oc2_iw5ow5kw1sw1dw0pw0")) ==
        "1 conv mb1ic2ih1iw5oc2kh1kw1 residual activation=relu");
}

TEST_CASE("what cannot run is kept with its reason and time") {
  const auto skipped = [](const std::string& text) {
    const WorkloadEntry entry = read(text + '\n').entries().at(0);
    CHECK_FALSE(entry.op);
    CHECK(entry.logged_total_seconds == 1e-3);
    return entry.reason;
  };
  const std::string square = "mb1_ic2oc2_ih5oh5kh1sh1dh0ph0_iw5ow5kw1sw1dw0pw0";
  CHECK_THAT(skipped(line("convolution,jit,forward_inference", images, "", square + "_id5od5kd1sd1dd0pd0")),
             ContainsSubstring("2-D"));
  CHECK_THAT(skipped(line("deconvolution,jit,forward_inference", images, "", square)),
             ContainsSubstring("transposed"));
  CHECK_THAT(skipped(matmul("src:u8:ab wei:s8:ab dst:f32:ab", "3x4:4x5")), ContainsSubstring("u8:s8:f32"));
  CHECK_THAT(skipped(matmul(plain, "*x4:4x5")), ContainsSubstring("sizes"));
  CHECK_THAT(skipped(matmul(plain, "0x4:4x5")), ContainsSubstring("no elements"));
  CHECK_THAT(skipped(line("softmax,jit,forward_inference", "src:f32:ab dst:f32:ab", "", "3x4")),
             ContainsSubstring("only products"));
}

TEST_CASE("only exec lines are work, and no time is counted twice") {
  const std::string exec = matmul(plain, "3x4:4x5") + '\n';
  std::string others;
  for (const std::string word : {"create:cache_miss", "exec:check", "exec:external"})
    others += std::string(exec).replace(exec.find("exec"), 4, word);
  const Workload workload =
      read(others + exec +
           "onednn_verbose,v1,graph,exec,cpu,1,matmul_post_ops,mm,,in0_f32,fpm:strict,k,dnnl_backend,5\n");
  CHECK(listed(workload) == Lines{"1 matmul 3x5x4", "!1 graph partition"});
  CHECK_FALSE(workload.entries().at(1).logged_total_seconds);
  CHECK_THAT(refused(others), ContainsSubstring("no work"));
}

TEST_CASE("the logged median is not moved by a slow first call") {
  std::string text;
  for (const char* const time : {"900", "2", "4", "3", "1"})
    text += line("matmul,any,undef", plain, "", "3x4:4x5", time) + '\n';
  const WorkloadEntry entry = read(text).entries().at(0);
  CHECK(entry.count == 5);
  CHECK(entry.logged_total_seconds.value() == Approx(0.91));
  CHECK(entry.logged_median_seconds.value() == Approx(0.003));
}

TEST_CASE("a malformed verbose line is refused with its number and cause") {
  const auto cause = [](const std::string& bad) { return refused("hello\n" + bad + '\n'); };
  CHECK_THAT(cause(matmul(plain, "3x4:5x6")), StartsWith("log:2: K is 4"));
  CHECK_THAT(cause(line("matmul,any,undef", plain, "", "3x4:4x5", "soon")),
             StartsWith("log:2: the time: 'soon'"));
  CHECK_THAT(cause(line("matmul,any,undef", plain, "", "3x4:4x5", "-1")), ContainsSubstring("not the time"));
  CHECK_THAT(cause("onednn_verbose,exec,cpu,reorder,jit,undef,src_f32::blocked:a:f0,,,64"),
             ContainsSubstring("lacks some"));
  CHECK_THAT(cause(matmul("src:f32:ab", "3x4:4x5")), ContainsSubstring("does not describe"));
}

TEST_CASE("no time or shape is taken from a line that is glued to another or has a decimal comma") {
  const std::string whole = matmul(plain, "3x4:4x5");
  CHECK_THAT(refused(whole + matmul(plain, "6x7:7x8") + '\n'), StartsWith("log:1: two calls share"));
  CHECK_THAT(refused(line("reorder,jit,undef", "src:f32:ab dst:f32:ab", "", "3x4", "0,25") + '\n'),
             ContainsSubstring("decimal comma"));
  CHECK_THAT(read(whole).notes().at(0), ContainsSubstring("may have been cut"));
  CHECK(read("      3 " + whole + '\n').entries().at(0).logged_total_seconds.value() == Approx(3e-3));
}

}  // namespace flopwatch::test::verbose_log_test
