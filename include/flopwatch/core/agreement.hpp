#pragma once

// How ranks come to the same figures, decisions and errors. Each function is called by all of them, and
// exchanges nothing for a process alone.

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <functional>
#include <new>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "flopwatch/core/error.hpp"
#include "flopwatch/core/ranks.hpp"
#include "flopwatch/core/stop_flag.hpp"

namespace flopwatch::detail {

/// Rank after rank. All give equally many.
template <class T>
std::vector<T> gather(const Ranks& ranks, const std::vector<T>& own) {
  if (ranks.size() == 1 || own.empty()) return own;
  std::vector<T> all(own.size() * to_size(ranks.size()));
  RanksParts(ranks).group->gather(own.data(), all.data(), std::ssize(own) * Index{sizeof(T)});
  return all;
}

inline std::vector<double> gather(const Ranks& ranks, double own) { return gather(ranks, std::vector{own}); }

inline std::vector<std::string> gather_text(const Ranks& ranks, const std::string& own) {
  const std::vector<std::size_t> lengths = gather(ranks, std::vector{own.size()});
  std::vector<char> padded(own.begin(), own.end());
  padded.resize(std::ranges::max(lengths));
  const std::vector<char> all = gather(ranks, padded);
  std::vector<std::string> texts;
  for (auto start = all.begin(); const std::size_t length : lengths) {
    texts.emplace_back(start, start + static_cast<std::ptrdiff_t>(length));
    start += std::ssize(padded);
  }
  return texts;
}

inline double highest_of(const Ranks& ranks, double own) {
  return ranks.size() == 1 ? own : std::ranges::max(gather(ranks, own));
}

/// Place by place.
inline std::vector<double> highest_of(const Ranks& ranks, std::vector<double> own) {
  const std::vector<double> all = gather(ranks, own);
  for (std::size_t i = 0; i < all.size(); ++i) own[i % own.size()] = std::max(own[i % own.size()], all[i]);
  return own;
}

inline double total_of(const Ranks& ranks, double own) {
  if (ranks.size() == 1) return own;
  const std::vector<double> all = gather(ranks, own);
  return std::accumulate(all.begin(), all.end(), 0.0);
}

inline double mean_of(const Ranks& ranks, double own) { return total_of(ranks, own) / ranks.size(); }

inline bool for_any(const Ranks& ranks, bool own) { return highest_of(ranks, own ? 1 : 0) > 0; }

/// Absent if any rank's is.
inline std::optional<double> total_if_known(const Ranks& ranks, std::optional<double> own) {
  const double total = total_of(ranks, own.value_or(0));
  return for_any(ranks, !own) ? std::nullopt : std::optional(total);
}

inline bool stop_agreed(const Ranks& ranks, const std::atomic<bool>* stop) {
  return for_any(ranks, is_raised(stop));
}

/// Every rank has thrown it, so all can go on with other work.
class JointError : public Error {
 public:
  using Error::Error;
};

/// Runs `body`, which must exchange nothing. If it throws Error on any rank, all throw that of the first.
inline void on_every_rank(const Ranks& ranks, const std::function<void()>& body) {
  if (ranks.size() == 1) {
    body();
    return;
  }
  std::string own;
  try {
    body();
  } catch (const Error& error) {
    own = concat(static_cast<int>(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    own = concat(static_cast<int>(ErrorKind::cannot_run), "out of memory; use a smaller batch");
  }
  RanksParts(ranks).group->rest();
  const std::vector<std::string> all = gather_text(ranks, own);
  const auto first = std::ranges::find_if_not(all, &std::string::empty);
  if (first == all.end()) return;
  const bool everywhere = std::ranges::count(all, *first) == ranks.size();
  throw JointError(static_cast<ErrorKind>(first->front() - '0'),
                   (everywhere ? "" : concat("rank ", first - all.begin(), ": ")) + first->substr(1));
}

/// Ranks that were asked for different work would wait for each other for ever.
inline void require_same_work(const Ranks& ranks, const std::string& own) {
  const std::vector<std::string> all = gather_text(ranks, own);
  const auto other = std::ranges::find_if(all, [&](const std::string& one) { return one != all.front(); });
  if (other == all.end()) return;
  bad_input("rank 0 was asked for ", in_quotes(all.front()), ", and rank ", other - all.begin(), " for ",
            in_quotes(*other), "; give all ranks the same options");
}

}  // namespace flopwatch::detail
