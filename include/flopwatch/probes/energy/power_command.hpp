#pragma once

// A wall meter, read through a user's command that prints watts.

#include <algorithm>
#include <cstddef>
#include <locale>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/probes/energy/reading.hpp"
#include "flopwatch/system/files.hpp"
#include "flopwatch/system/shell.hpp"

namespace flopwatch::detail {

/// One number, and perhaps "W" or "watts". Anything else might be volts or kilowatts, so it is refused, and
/// so is "1,234", which has two meanings.
inline std::optional<double> parse_watts(std::string_view text) {
  if (text.substr(0, 3) == "\xef\xbb\xbf") text.remove_prefix(3);
  std::string line = join(split_fields(text, " \t\r\n\""), " ");
  const std::size_t end = std::min(line.find_first_not_of("0123456789.,+-eE"), line.size());
  const std::vector<std::string> unit = split_fields(std::string_view(line).substr(end));
  const bool in_watts =
      unit.empty() || (unit.size() == 1 && has_field({"W", "w", "watts", "Watts"}, unit[0]));
  line.resize(end);
  if (const std::size_t comma = line.find(','); comma != std::string::npos && end - comma != 4)
    line[comma] = '.';
  std::istringstream stream(line);
  stream.imbue(std::locale::classic());
  double watts = 0;
  return in_watts && stream >> watts && stream.eof() && watts >= 0 ? std::optional(watts) : std::nullopt;
}

/// Results keep the messages of later readings, so those quote nothing: a line may hold a host or a password.
inline double read_power_command(const std::string& line, bool quote) {
  constexpr double limit_seconds = 10;
  const ShellOutput run = run_shell(line, limit_seconds);
  const auto quoted = [&](const std::string& text) {
    const std::vector<std::string> lines = split_fields(text, "\r\n");
    return quote && !lines.empty() ? ": " + in_quotes(join(lines, " ")) : "";
  };
  if (run.cut_short) cannot_run("the command must print one reading and end, within ", limit_seconds, " s");
  if (run.ending.status != 0) {
    cannot_run("the command ended with ", run.ending.by_signal ? "signal " : "status ", run.ending.status,
               quoted(run.errors));
  }
  const std::optional<double> watts = parse_watts(run.output);
  if (!watts) {
    cannot_run("the command must print one number of watts, such as 231.5, and it printed ",
               split_fields(run.output).empty() ? "nothing" : "something else", quoted(run.output));
  }
  return *watts;
}

/// Wall meters give a new figure about once a second.
inline SensorSpec command_spec(const std::string& line) {
  try {
    read_power_command(line, true);
  } catch (const Error& error) {
    bad_input(error.what());
  }
  return {{"command", "", 0.25, 3, 1.5}, [line](bool /*conditions*/) {
            SensorReading reading;
            reading.watts = read_power_command(line, false);
            // Scripts print 0 when their meter does not answer, and no running machine draws that.
            if (reading.watts == 0)
              cannot_run("the command printed 0 W; check that it measures this machine");
            return reading;
          }};
}

}  // namespace flopwatch::detail
