#include <atomic>
#include <optional>
#include <utility>

#include "flopwatch/cli/guarded_main.hpp"
#include "launch.hpp"
#include "request.hpp"

int main(int count, char** arguments) {
  namespace command = flopwatch::command;
  return command::launch([&](const command::Join& join, const std::atomic<bool>& stop) {
    std::optional<command::Request> request = command::parse_arguments(count, arguments);
    if (!request) return flopwatch::detail::exit_status::done;
    join(*request);
    command::require_repeatable(*request);
    if (request->verb == "report") return command::report(*request);
    return request->verb == "diff" ? command::diff(*request, stop) : command::run(std::move(*request), stop);
  });
}
