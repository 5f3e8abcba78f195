#include "flopwatch/system/all.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#if defined(__linux__)
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <cerrno>
#endif

#include "emulator/sanitizer.hpp"
#include "support/catch.hpp"
#include "support/scratch.hpp"

namespace flopwatch::test::system_probes {

using detail::concat;

constexpr std::int64_t mebibyte = 1 << 20;

/// A host with 64 CPUs, and 1000 MiB of memory of which 800 are available.
class Host : public Scratch {
 public:
  Host(const std::string& groups, const std::string& mounts) {
    write("proc/self/cgroup", groups);
    write("proc/self/mountinfo", "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n" + mounts);
    write("proc/meminfo", "MemTotal:  1024000 kB\nMemFree: 1024 kB\nMemAvailable:   819200 kB\n");
  }

  void set(const std::string& file, std::int64_t mebibytes) const {
    write(file, concat(mebibytes * mebibyte, '\n'));
  }
  [[nodiscard]] int cpus() const { return detail::usable_cpus(path().string(), 64); }
  [[nodiscard]] std::int64_t free() const {
    return detail::free_memory_bytes(path().string()).value() / mebibyte;
  }
  [[nodiscard]] std::int64_t total() const {
    return detail::total_memory_bytes(path().string()).value() / mebibyte;
  }
};

constexpr const char* unified_mount = "30 20 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";

TEST_CASE("a version 2 quota limits the CPUs") {
  const Host host("0::/\n", unified_mount);
  const auto [quota, cpus] = GENERATE(table<std::string, int>({{"400000 100000\n", 4},
                                                               {"250000 100000\n", 2},
                                                               {"50000 100000\n", 1},
                                                               {"30000 10000\n", 3},
                                                               {"9223372036854775807 1\n", 64},
                                                               {"max 100000\n", 64},
                                                               {"100000 0\n", 64},
                                                               {"nonsense", 64},
                                                               {"", 64}}));
  host.write("cg/cpu.max", quota);
  CAPTURE(quota);
  CHECK(host.cpus() == cpus);
}

#if !defined(_WIN32)  // There, no folder has a colon in its name.
TEST_CASE("the tightest of nested quotas and the affinity mask wins") {
  const Host host("0::/pods/a:b/job\n", unified_mount);
  host.write("cg/pods/cpu.max", "800000 100000\n");
  host.write("cg/pods/a:b/cpu.max", "300000 100000\n");
  host.write("cg/pods/a:b/job/cpu.max", "max 100000\n");
  host.write("cg/pods/other/cpu.max", "100000 100000\n");
  CHECK(host.cpus() == 3);
  CHECK(detail::usable_cpus(host.path().string(), 2) == 2);
}
#endif

TEST_CASE("a version 1 quota is found in every view of the hierarchy") {
  const auto [group, mounted, folder] = GENERATE(table<std::string, std::string, std::string>({
      {"/docker/abc", "/", "/docker/abc"},         // the host
      {"/docker/abc", "/docker/abc", ""},          // a container
      {"/docker/abc/job", "/docker/abc", "/job"},  // a group inside a container
      {"/docker/abcdef", "/docker/abc", ""},       // a mount that is not an ancestor
      {"/docker/abc", "/", ""},                    // the host's name for the container's root
      {"/../outside", "/", ""},                    // outside the namespace
  }));
  const Host host(concat("5:cpuset:/x\n4:cpu,cpuacct:", group, "\n0::/\n"),
                  concat(unified_mount, "31 20 0:27 / /set rw - cgroup cgroup rw,cpuset\n32 20 0:28 ",
                         mounted, " /my\\040cpu rw - cgroup cgroup rw,cpu,cpuacct\n"));
  CAPTURE(group, mounted);
  host.write("my cpu" + folder + "/cpu.cfs_period_us", "100000\n");
  host.write("my cpu" + folder + "/cpu.cfs_quota_us", "400000\n");
  CHECK(host.cpus() == 4);
  host.write("my cpu" + folder + "/cpu.cfs_quota_us", "-1\n");
  CHECK(host.cpus() == 64);
}

TEST_CASE("without a mount table the customary folder is read") {
  const Host host("0::/job\n", "");
  host.write("sys/fs/cgroup/job/cpu.max", "200000 100000\n");
  CHECK(host.cpus() == 2);
}

TEST_CASE("free memory follows version 2 limits and counts caches as free") {
  const Host host("0::/outer/inner\n", unified_mount);
  host.write("cg/outer/inner/memory.max", "max\n");
  CHECK(host.free() == 800);
  CHECK(host.total() == 1000);

  host.set("cg/outer/inner/memory.max", 500);
  host.set("cg/outer/inner/memory.current", 400);
  host.write("cg/outer/inner/memory.stat",
             concat("file ", 390 * mebibyte, "\ninactive_file ", 200 * mebibyte, "\nactive_file ",
                    50 * mebibyte, "\nslab_reclaimable ", 10 * mebibyte));
  CHECK(host.free() == 360);

  host.set("cg/outer/memory.high", 700);
  host.set("cg/outer/memory.current", 600);
  CHECK(host.free() == 100);
  CHECK(host.total() == 500);

  host.set("cg/outer/memory.current", 750);
  CHECK(host.free() == 0);
}

TEST_CASE("free memory follows version 1 limits") {
  const Host host("3:memory:/docker/abc\n", "31 20 0:27 /docker/abc /mem rw - cgroup cgroup rw,memory\n");
  host.write("mem/memory.limit_in_bytes", "9223372036854771712\n");
  host.set("mem/memory.usage_in_bytes", 200);
  CHECK(host.free() == 800);

  host.write("mem/memory.stat", concat("inactive_file 0\nhierarchical_memory_limit ", 600 * mebibyte,
                                       "\ntotal_inactive_file ", 50 * mebibyte, '\n'));
  CHECK(host.free() == 450);

  host.set("mem/memory.limit_in_bytes", 300);
  CHECK(host.free() == 150);
  CHECK(host.total() == 300);
}

TEST_CASE("probes of an empty tree are absent") {
  const Scratch empty;
  const std::string root = empty.path().string();
  CHECK(detail::usable_cpus(root, 5) == 5);
  CHECK(detail::free_memory_bytes(root) == detail::resource_limit_room(root));
  CHECK_FALSE(detail::total_memory_bytes(root));
  CHECK_FALSE(detail::peak_resident_bytes(root));
  CHECK(detail::cpu_name(root).empty());
}

TEST_CASE("the last cache is summed over its copies") {
  const Scratch tree;
  CHECK_FALSE(detail::last_cache_bytes(tree.path().string()));
  tree.write("sys/devices/system/cpu/online", "0-31\n");
  tree.write("sys/devices/system/cpu/cpu0/cache/index0/size", "32K\n");
  tree.write("sys/devices/system/cpu/cpu0/cache/index0/shared_cpu_list", "0,16\n");
  tree.write("sys/devices/system/cpu/cpu0/cache/index3/size", "32768K\n");
  tree.write("sys/devices/system/cpu/cpu0/cache/index3/shared_cpu_list", "0-7,16-23\n");
  CHECK(detail::last_cache_bytes(tree.path().string()) == 64 << 20);
}

TEST_CASE("peak memory is the high-water mark") {
  const Scratch tree;
  tree.write("proc/self/status", "VmPeak:\t 9000000 kB\nVmHWM:\t 5242880 kB\nVmRSS:\t 10 kB\n");
  CHECK(detail::peak_resident_bytes(tree.path().string()) == 5120 * mebibyte);
}

TEST_CASE("the processor's name is found on each architecture") {
  const auto [text, name] = GENERATE(table<std::string, std::string>(
      {{"cpu family\t: 25\nmodel\t\t: 1\nmodel name\t: Fast   CPU @ 3GHz \n", "Fast CPU @ 3GHz"},
       {"processor\t: 0\ncpu\t\t: POWER9\n", "POWER9"},
       {"CPU implementer\t: 0x41\nCPU part\t: 0xd0c\n", "Arm implementer 0x41 part 0xd0c"}}));
  const Scratch tree;
  tree.write("proc/cpuinfo", text);
  CHECK(detail::cpu_name(tree.path().string()) == name);
}

TEST_CASE("pages are zero and aligned and writable to the last byte") {
  const std::size_t bytes =
      GENERATE(as<std::size_t>{}, 0, 1, 65535, 65536, (2 << 20) - 1, 2 << 20, 5'000'001);
  auto* block = static_cast<char*>(detail::allocate_pages(bytes));
  REQUIRE(block != nullptr);
  CHECK(reinterpret_cast<std::uintptr_t>(block) % (bytes >= 2 << 20 ? 2 << 20 : 64) == 0);
  CHECK(std::all_of(block, block + bytes, [](char byte) { return byte == 0; }));
  std::fill_n(block, bytes, 'x');
  detail::free_pages(block, bytes);
}

TEST_CASE("an impossible allocation gives null") {
  const std::size_t bytes = std::numeric_limits<std::size_t>::max() / GENERATE(1U, 4U);
  void* block = detail::allocate_pages(bytes);
  CHECK(block == nullptr);
  detail::free_pages(block, bytes);
}

TEST_CASE("a closed descriptor is no terminal") { CHECK_FALSE(detail::is_terminal(-1)); }

#if defined(__linux__)

TEST_CASE("large blocks are untouched and go back to the system") {
  constexpr std::size_t bytes = 4 << 20;
  auto* block = static_cast<char*>(detail::allocate_pages(bytes + 1));
  REQUIRE(block != nullptr);
  if (detail::under_address_sanitizer()) {
    CHECK(!emulator::sanitizer::is_poisoned(block + bytes));
    CHECK(emulator::sanitizer::is_poisoned(block + bytes + 1));
    detail::free_pages(block, bytes + 1);
    return;
  }
  std::vector<unsigned char> resident(bytes / 4096);
  CHECK(::mincore(block, bytes, resident.data()) == 0);
  CHECK(std::count(resident.begin(), resident.end(), 1) == 0);
  detail::free_pages(block, bytes + 1);
  CHECK(::mincore(block, bytes, resident.data()) == -1);
}

TEST_CASE("moving to a CPU leaves the thread all that it had") {
  const int before = detail::affinity_cpus();
  detail::move_to_cpu(4097);
  CHECK(detail::affinity_cpus() == before);
}

TEST_CASE("an affinity mask of more than 1024 CPUs is counted") {
  const auto read_mask = [](std::size_t bytes, cpu_set_t* mask) {
    errno = EINVAL;
    if (bytes * 8 < 3000) return -1;
    for (std::size_t cpu = 1000; cpu < 3000; ++cpu) CPU_SET_S(cpu, bytes, mask);
    return 0;
  };
  CHECK(detail::count_affinity_mask(read_mask) == 2000);
}

TEST_CASE("free memory follows the resource limits") {
  const auto [resource, key] =
      GENERATE(table<decltype(RLIMIT_AS), std::string>({{RLIMIT_AS, "VmSize"}, {RLIMIT_DATA, "VmData"}}));
  ::rlimit before{};
  REQUIRE(::getrlimit(resource, &before) == 0);
  // The limit is far above what the process uses, and the fake status file nearly fills it.
  const ::rlimit lowered{std::min<rlim_t>(before.rlim_cur, rlim_t{1} << 50U), before.rlim_max};
  const Host host("", "");
  host.write("proc/self/status", concat(key, ":\t", (lowered.rlim_cur / 1024) - 10240, " kB\n"));
  REQUIRE(::setrlimit(resource, &lowered) == 0);
  CHECK(host.free() == 10);
  CHECK(::setrlimit(resource, &before) == 0);
}

#if defined(__x86_64__)
TEST_CASE("the processor gives itself the name that the kernel shows") {
  CHECK(detail::cpu_brand() == detail::cpu_name());
}
#endif

TEST_CASE("the probes of this machine agree with each other") {
  CHECK(detail::usable_cpus() >= 1);
  CHECK(detail::usable_cpus() <= detail::affinity_cpus());
  CHECK(detail::free_memory_bytes().value() <= detail::total_memory_bytes().value());
  const std::vector<std::string> features = detail::cpu_features();
  CHECK(detail::has_avx2_fma() ==
        (detail::has_field(features, "avx2") && detail::has_field(features, "fma")));
}

#endif

}  // namespace flopwatch::test::system_probes
