#pragma once

// The exchange of host memory through MPI, with each call checked.

#include <mpi.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <deque>
#include <map>
#include <numeric>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "flopwatch/core/host_tensor.hpp"
#include "flopwatch/core/placement.hpp"
#include "flopwatch/system/cpu.hpp"

namespace flopwatch::detail {

inline void require_mpi(int status, std::string_view call) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  cannot_run(call, " failed: ", printable({text.data(), to_size(length)}));
}

/// Sleeps until the request is complete. False if that takes longer than `seconds`.
inline bool await_asleep(MPI_Request& request, double seconds) {
  const auto began = std::chrono::steady_clock::now();
  for (int done = 0, tries = 0;; ++tries) {
    require_mpi(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "MPI_Test");
    if (done != 0) return true;
    if (std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count() > seconds)
      return false;
    std::this_thread::sleep_for(std::chrono::microseconds(tries < 100 ? 50 : 2000));
  }
}

class MpiGroup final : public Group {
 public:
  /// It works on a duplicate, so that its messages never meet the caller's.
  explicit MpiGroup(MPI_Comm communicator) {
    int initialised = 0;
    MPI_Initialized(&initialised);
    if (initialised == 0 || is_finalised())
      bad_input("MPI is not running; call MPI_Init first, and MPI_Finalize last");
    if (communicator == MPI_COMM_NULL)
      bad_input("the communicator is MPI_COMM_NULL; call this only on the ranks that have one");
    int joins_two_groups = 0;
    MPI_Comm_test_inter(communicator, &joins_two_groups);
    if (joins_two_groups != 0) bad_input("the communicator joins two groups; merge them first");
    require_mpi(MPI_Comm_dup(communicator, &own_), "MPI_Comm_dup");
    require_mpi(MPI_Comm_set_errhandler(own_, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
    require_mpi(MPI_Comm_size(own_, &size_), "MPI_Comm_size");
    find_placement();
  }
  MpiGroup(const MpiGroup&) = delete;
  MpiGroup& operator=(const MpiGroup&) = delete;
  ~MpiGroup() override {
    if (!is_finalised()) MPI_Comm_free(&own_);
  }

  [[nodiscard]] const RankPlacement& placement() const override { return placement_; }
  [[nodiscard]] std::string name() const override { return "MPI"; }

  [[nodiscard]] std::map<std::string, std::string> libraries() const override {
    std::vector<char> text(MPI_MAX_LIBRARY_VERSION_STRING);
    int length = 0;
    require_mpi(MPI_Get_library_version(text.data(), &length), "MPI_Get_library_version");
    const std::string_view all(text.data());  // What follows the first clause may name a host or a path.
    return {{"MPI", join(split_fields(all.substr(0, all.find_first_of(",\n"))), " ")}};
  }

  void sum(const void* own, void* total, Index count, DType dtype) override {
    if (dtype == accumulator_of(dtype)) {
      add_up(own, total, count, dtype);
      return;
    }
    // MPI has no 16-bit floats.
    wide_.resize(std::max(wide_.size(), to_size(2 * count)));
    float* const sums = &wide_[to_size(count)];
    convert(own, dtype, wide_.data(), DType::f32, count);
    add_up(wide_.data(), sums, count, DType::f32);
    convert(sums, DType::f32, total, dtype, count);
  }

  void require_gather(Index bytes_each) const override {
    if (bytes_each > piece)
      cannot_run("a rank's part of an all-gather is ", format_bytes(bytes_each), ", and may be at most ",
                 format_bytes(piece));
  }

  void gather(const void* own, void* all, Index bytes_each) override {
    require_gather(bytes_each);
    const auto bytes = static_cast<int>(bytes_each);
    done(MPI_Allgather(own, bytes, MPI_BYTE, all, bytes, MPI_BYTE, own_), "MPI_Allgather");
  }

  void broadcast(void* data, Index bytes, int root) override {
    in_pieces(bytes, [&](Index first, int count) {
      done(MPI_Bcast(at(data, first), count, MPI_BYTE, root, own_), "MPI_Bcast");
    });
  }

  void send(const void* data, Index bytes, int to) override {
    in_pieces(bytes, [&](Index first, int count) {
      done(MPI_Send(at(data, first), count, MPI_BYTE, to, 0, own_), "MPI_Send");
    });
  }

  void receive(void* data, Index bytes, int from) override {
    in_pieces(bytes, [&](Index first, int count) {
      done(MPI_Recv(at(data, first), count, MPI_BYTE, from, 0, own_, MPI_STATUS_IGNORE), "MPI_Recv");
    });
  }

  void begin_mean(void* data, Index count, DType dtype) override {
    in_pieces(count, [&](Index first, int some) {
      Mean& mean = means_.emplace_back(Mean{at(data, first * size_of(dtype)), some, dtype});
      done(MPI_Iallreduce(MPI_IN_PLACE, mean.data, some, type_of(dtype), MPI_SUM, own_, &mean.request),
           "MPI_Iallreduce");
    });
  }

  void advance() override {
    for (int complete = 1; !means_.empty() && complete != 0;) {
      require_mpi(MPI_Test(&means_.front().request, &complete, MPI_STATUS_IGNORE), "MPI_Test");
      if (complete != 0) divide_first();
    }
  }

  void finish_means() override {
    while (!means_.empty()) {
      done(MPI_Wait(&means_.front().request, MPI_STATUS_IGNORE), "MPI_Wait");
      divide_first();
    }
  }

  void rest() override {
    MPI_Request request = MPI_REQUEST_NULL;
    done(MPI_Ibarrier(own_, &request), "MPI_Ibarrier");
    await_asleep(request, 1e9);
  }

 private:
  struct Mean {
    void* data;
    Index count;
    DType dtype;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  static constexpr Index piece = Index{1} << 30;  // MPI counts in an int.

  static bool is_finalised() {
    int finalised = 0;
    MPI_Finalized(&finalised);
    return finalised != 0;
  }

  static MPI_Datatype type_of(DType dtype) { return dtype == DType::f64 ? MPI_DOUBLE : MPI_FLOAT; }
  static void* at(void* data, Index bytes) { return static_cast<std::byte*>(data) + bytes; }
  static const void* at(const void* data, Index bytes) { return static_cast<const std::byte*>(data) + bytes; }

  template <class Step>
  static void in_pieces(Index count, const Step& step) {
    for (Index first = 0; first < count; first += piece)
      step(first, static_cast<int>(std::min(piece, count - first)));
  }

  void done(int status, std::string_view call) {
    require_mpi(status, call);
    ++beats;
  }

  void add_up(const void* own, void* total, Index count, DType dtype) {
    in_pieces(count, [&](Index first, int some) {
      const Index bytes = first * size_of(dtype);
      done(MPI_Allreduce(at(own, bytes), at(total, bytes), some, type_of(dtype), MPI_SUM, own_),
           "MPI_Allreduce");
    });
  }

  template <class T>
  void divide(const Mean& mean) const {
    const T factor = 1 / static_cast<T>(size_);
    for (T& value : std::span(static_cast<T*>(mean.data), to_size(mean.count))) value *= factor;
  }

  void divide_first() {
    means_.front().dtype == DType::f64 ? divide<double>(means_.front()) : divide<float>(means_.front());
    means_.pop_front();
  }

  /// Rank after rank.
  std::vector<int> gather_numbers(const std::vector<int>& own) {
    std::vector<int> all(own.size() * to_size(size_));
    gather(own.data(), all.data(), std::ssize(own) * Index{sizeof(int)});
    return all;
  }

  void find_placement() {
    int rank = 0;
    require_mpi(MPI_Comm_rank(own_, &rank), "MPI_Comm_rank");
    MPI_Comm host = MPI_COMM_NULL;
    require_mpi(MPI_Comm_split_type(own_, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &host),
                "MPI_Comm_split_type");
    int leader = rank;
    require_mpi(MPI_Bcast(&leader, 1, MPI_INT, 0, host), "MPI_Bcast");
    MPI_Comm_free(&host);

    std::vector<int> own = affinity_cpu_numbers();
    const bool known = !own.empty();
    if (!known) {
      own.resize(to_size(affinity_cpus()));
      std::iota(own.begin(), own.end(), 0);
    }
    const std::vector<int> counts = gather_numbers({static_cast<int>(own.size())});
    own.resize(to_size(std::ranges::max(counts)));
    const std::vector<int> all = gather_numbers(own);
    std::vector<std::vector<int>> cpus;
    for (auto first = all.begin(); const int count : counts) {
      cpus.emplace_back(first, first + count);
      first += std::ssize(own);
    }
    placement_ = place_ranks(rank, gather_numbers({leader}), cpus, cpu_quota());
    if (!known) placement_.host_cpus.clear();
  }

  MPI_Comm own_ = MPI_COMM_NULL;
  int size_ = 1;
  RankPlacement placement_;
  std::deque<Mean> means_;
  std::vector<float> wide_;
};

}  // namespace flopwatch::detail
