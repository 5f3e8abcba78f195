// benchdnn's batch files, and lists in our own op text.

#include <map>
#include <string>

#include "io/workloads.hpp"
#include "support/random_ops.hpp"
#include "support/scratch.hpp"

namespace flopwatch::test::op_lists_test {

using namespace workloads;

TEST_CASE("benchdnn's options hold until a reset, its lists multiply and its names count") {
  const std::string odd = "1 conv g2mb4ic8ih8iw6oc8kh3kw1sh2";
  CHECK(listed(std::string(benchdnn_text)) ==
        Lines{"2 conv mb4ic3ih16oc8kh3ph1 constant_weights",
              "2 conv mb4ic3ih16oc8kh3ph1 pass=backward-weights", odd + " constant_weights",
              odd + " pass=backward-weights", odd + " constant_weights dtype=bf16",
              odd + " pass=backward-weights dtype=bf16", "3 matmul 4x6x5 batch=3 broadcast_b constant_b",
              "1 matmul 7x10x24 transpose_b bias constant_b"});
}

TEST_CASE("benchdnn's options reach the op") {
  CHECK(only("ic3ih8oc4kh3") == "1 conv mb2ic3ih8oc4kh3 bias constant_weights");
  CHECK(only("--mb=0,5 --dir=bwd_d --wtag=oihw mb3_ic3ih8oc4kh3") ==
        "1 conv mb3ic3ih8oc4kh3 pass=backward-data | 1 conv mb5ic3ih8oc4kh3 pass=backward-data");
  CHECK(only("--stag=ba --wtag=ab --bia_dt=f32 --attr-post-ops=swish:1 --attr-fpmath=tf32 3x4:4x5") ==
        "1 matmul 3x5x4 transpose_a bias activation=silu math=tf32");
  CHECK(only("--strides=8x1:1x6: --cfg=bf16bf16f32 3x4:4x5") ==
        "1 matmul 3x5x4 transpose_b lda=8 ldb=6 dtype=bf16 c_dtype=f32");
  CHECK(only("./benchdnn --ip --mode=P --dir=FWD_I -v1 ic3ih2oc4") ==
        "1 matmul 2x4x12 transpose_b constant_b");
  CHECK(only("--match=.*b.* 1x2:2x1n\"a\" 1x3:3x1n\"b\"") == "1 matmul 1x1x3 constant_b");
  CHECK(only("--dt=u8:s8:u8 3x4:4x5") == "!1 matmul 3x5x4 constant_b dtype=u8:s8:u8");
  CHECK(only("ic3id8oc4kd3 --deconv ic3ih8oc4kh3 --pool --tag=axb ic3ih8kh2n\"p*2\"") ==
        "!1 conv ic3id8oc4kd3 pass=forward | !1 deconv ic3ih8oc4kh3 pass=forward | !2 pool");
}

TEST_CASE("a malformed or ambiguous list is refused with its line and cause") {
  for (const auto& [line, cause] : {std::pair{"ic3ih8iw16oc4kh3", "kw is missing"},
                                    {"ic3ih8oc4kh3zz1", "'zz' is not a key"},
                                    {"ic3ih8oc4", "could be an inner product"},
                                    {"ic3ih8oc4kh3n\"x*0\"", "the count after * is 0"},
                                    {"2x3x4:5x4x6", "do not broadcast"},
                                    {"3x4:4x5:3x6", "should be [3, 5]"},
                                    {"64x64x64", "is not MxK:KxN"},
                                    {"--dir=SIDEWAYS", "--dir: 'SIDEWAYS'"},
                                    {"--dt=f31", "--dt: 'f31'"},
                                    {"--mb=x", "--mb: 'x'"},
                                    {"--speed=9", "no option '--speed'"},
                                    {"--reset rubbish", "'rubbish' is neither"},
                                    {"--match=a|b", "plain text"},
                                    {"--batch=absent", "cannot read 'absent'"},
                                    {"matmul 8x8", "is not MxNxK"},
                                    {"add cuont=1", "no field 'cuont'"}})
    CHECK_THAT(refused(detail::concat("ic3ih8oc4kh3\n", line, "\n3x4:4x5\n")),
               StartsWith("log:2: ") && ContainsSubstring(cause));
}

TEST_CASE("a nested batch file is found beside its parent, and shares its options") {
  const Scratch folder;
  folder.write("top", "--mb=3 --batch=sets/set\nic2oc2\n");
  folder.write("sets/set", "--batch=shapes --dir=FWD_D --batch=shapes");
  folder.write("sets/shapes", "ic4oc5\n");
  CHECK(listed(read_workload(folder / "top")) == Lines{"1 matmul 3x5x4 transpose_b bias constant_b",
                                                       "1 matmul 3x5x4 transpose_b constant_b",
                                                       "1 matmul 3x2x2 transpose_b constant_b"});
  folder.write("sets/shapes", "\nic4\n");
  CHECK_THAT(refusal([&] { return read_workload(folder / "top"); }),
             ContainsSubstring("top:1: ") && ContainsSubstring("shapes:2: "));
}

TEST_CASE("cycles, depth, fan-out and products of options are refused at their limits") {
  const Scratch folder;
  const auto refused_file = [&] { return refusal([&] { return read_workload(folder / "0"); }); };
  folder.write("0", "--batch=1\n");
  folder.write("1", "--batch=./0\n");
  CHECK_THAT(refused_file(), ContainsSubstring("cycle"));

  const auto chain = [&](int depth, const std::string& last, int copies) {
    for (int i = 0; i < depth; ++i)
      folder.write(detail::concat(i),
                   detail::join(Lines(detail::to_size(copies), detail::concat("--batch=", i + 1, '\n')), ""));
    folder.write(detail::concat(depth), last);
  };
  chain(16, "ic1oc1\n", 1);
  CHECK(read_workload(folder / "0").entries().size() == 1);
  chain(17, "ic1oc1\n", 1);
  CHECK_THAT(refused_file(), ContainsSubstring("deeper than the limit of 16"));
  chain(12, "ic1oc1\n", 10);
  CHECK_THAT(refused_file(), ContainsSubstring("more files than the limit"));

  const std::string many = detail::join(Lines(101, "ab"), ",");
  CHECK_THAT(refused("--stag=" + many + " --dtag=" + many + " 3x4:4x5\n"),
             ContainsSubstring("limit of 10000 for a problem"));
  CHECK_THAT(refused("--stag=" + many + ' ' + detail::join(Lines(10'001, "3x4:4x5"), " ") + '\n'),
             ContainsSubstring("expand to more than the limit"));
}

TEST_CASE("any list of ops is read back, each as often as it was printed") {
  RandomOps random(8);
  std::string text;
  std::map<std::string, Index> printed;
  for (int round = 0; round < 20; ++round) {
    for (const Op& op : random.one_of_each(static_cast<DType>(round % 4))) {
      text += op.text() + '\n';
      ++printed[op.text()];
    }
  }
  std::map<std::string, Index> counted;
  for (const WorkloadEntry& entry : read(text).entries()) counted[entry.op.value().text()] = entry.count;
  CHECK(counted == printed);
}

TEST_CASE("in a log, what looks like a list is the program's own output, and that is said") {
  const Workload workload = read("--lr=0.1\nmatmul 8x8x8\nMIOpenDriver conv -F 1\nmatmul took 3 ms\n");
  CHECK(listed(workload) == Lines{"1 conv mb100ic3ih32oc32kh3"});
  CHECK_THAT(workload.notes().at(0), ContainsSubstring("since it is a log, ignored 3 lines"));
}

TEST_CASE("a table or many flags that a program prints do not spoil its log, and are said") {
  for (const std::string& before :
       {std::string("m,n,k,speed\n1,2,3,4\n"), std::string("m,n,k\n1.5,2,3\n4,5,6\n"),
        detail::join(Lines(500, "--rate 0.1\n"), "")}) {
    const Workload workload = read(before + "MIOpenDriver conv -F 1\n");
    CHECK(listed(workload) == Lines{"1 conv mb100ic3ih32oc32kh3"});
    CHECK_THAT(workload.notes().at(0), ContainsSubstring("since it is a log, ignored"));
  }
}

TEST_CASE("a problem that only makes sense as a transposed convolution needs its driver") {
  const std::string problem = "ic4ih8oc4oh16kh2sh2";
  CHECK_THAT(refused(problem + '\n'), ContainsSubstring("put --deconv or --conv"));
  CHECK_THAT(only("--conv " + problem), StartsWith("1 conv"));
}

TEST_CASE("options end with their command, and a list multiplies only the problems that it applies to") {
  CHECK(only("benchdnn --matmul --dt=bf16 --wtag=ab 3x4:4x5\nbenchdnn --wtag=ab 3x4:4x5") ==
        "1 matmul 3x5x4 dtype=bf16 | 1 matmul 3x5x4");
  CHECK(only("--dir=FWD_D,BWD_D --mb=1,2 --wtag=ab 3x4:4x5") == "1 matmul 3x5x4");
}

}  // namespace flopwatch::test::op_lists_test
