// A build with MPI. However one rank ends, the job does.

#include "flopwatch/mpi.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "../launch.hpp"
#include "flopwatch/cli/guarded_main.hpp"
#include "flopwatch/core/agreement.hpp"

namespace flopwatch::command {
namespace {

using detail::Ending;

/// Ends this process, and so the job, if it exchanges nothing for too long. mpirun notices only a rank that
/// dies.
class Watchdog {
 public:
  Watchdog(const Ranks& ranks, double seconds)
      : thread_([this, group = detail::RanksParts(ranks).group, seconds] { watch(*group, seconds); }) {}
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog() {
    {
      const std::lock_guard lock(mutex_);
      over_ = true;
    }
    changed_.notify_one();
    thread_.join();
  }

 private:
  void watch(const detail::Group& group, double seconds) {
    constexpr int looks = 10;
    std::unique_lock lock(mutex_);
    std::uint64_t seen = group.beats;
    for (int silent = 0; silent < looks * (1 + (group.quiet_seconds / seconds));) {
      if (changed_.wait_for(lock, std::chrono::duration<double>(seconds / looks), [&] { return over_; }))
        return;
      const std::uint64_t before = std::exchange(seen, group.beats.load());
      silent = before == seen ? silent + 1 : 0;
    }
    std::_Exit(detail::announce(
        "flopwatch",
        {detail::exit_status::cannot_run,
         detail::concat(
             "rank ", group.placement().rank, " has exchanged nothing for ", seconds,
             " s, so another seems to be stuck; if the work is that slow, raise --rank-timeout")}));
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  bool over_ = false;
  std::thread thread_;
};

bool is_launched() {
  return detail::environment_variable("OMPI_COMM_WORLD_SIZE") || detail::environment_variable("PMI_RANK") ||
         detail::environment_variable("PMIX_RANK");
}

/// If all ranks end, the first says why, once. If the others do not follow one that has failed, they are
/// waiting for it, and it ends the job. `last` is a communicator that has carried nothing else.
int conclude(const Ending& own, MPI_Comm last) {
  int rank = 0;
  MPI_Comm_rank(last, &rank);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibarrier(last, &request);
  if (!detail::await_asleep(request, own.message.empty() ? 1e9 : 5)) {
    detail::announce("flopwatch", {own.status, detail::concat("rank ", rank, ": ", own.message)});
    MPI_Abort(MPI_COMM_WORLD, own.status);
  }
  const Ranks ranks = mpi_ranks(last);
  const std::vector<std::string> messages = detail::gather_text(ranks, own.message);
  const auto first = std::ranges::find_if_not(messages, &std::string::empty);
  Ending joint{static_cast<int>(detail::highest_of(ranks, own.status))};
  if (rank == 0 && first != messages.end()) {
    const bool everywhere = std::ranges::count(messages, *first) == ranks.size();
    joint.message = (everywhere ? "" : detail::concat("rank ", first - messages.begin(), ": ")) + *first;
  }
  return detail::announce("flopwatch", joint);
}

}  // namespace

int launch(const std::function<int(const Join& join, const std::atomic<bool>& stop)>& work) {
  if (!is_launched()) {
    return detail::guarded_main("flopwatch",
                                [&](const std::atomic<bool>& stop) { return work([](Request&) {}, stop); });
  }
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm last = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &last);
  Ranks ranks;
  std::optional<Watchdog> watchdog;
  const auto join = [&](Request& request) {
    if (ranks.size() == 1) return;
    if (!runs_on_ranks(request))
      detail::bad_input("only train, infer, generate and collective run on several ranks; leave mpirun out");
    const double seconds = request.rank_timeout_seconds;
    if (!(seconds >= 1) || seconds > 1e7)
      detail::bad_input("--rank-timeout is ", seconds, "; it must be from 1 to 1e7");
    request.ranks = ranks;
    watchdog.emplace(ranks, seconds);
  };
  const Ending own = detail::ending_of([&](const std::atomic<bool>& stop) {
    ranks = mpi_ranks(MPI_COMM_WORLD);
    return work(join, stop);
  });
  try {
    const int status = conclude(own, last);
    MPI_Finalize();  // No rank leaves it before the first has had its say.
    return status;
  } catch (const std::exception& error) {
    const int status = detail::announce("flopwatch", {detail::exit_status::cannot_run, error.what()});
    MPI_Abort(MPI_COMM_WORLD, status);
    return status;
  }
}

}  // namespace flopwatch::command
