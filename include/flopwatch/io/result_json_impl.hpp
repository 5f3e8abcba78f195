#pragma once

#include <span>
#include <string>

#include "flopwatch/io/json_writer.hpp"
#include "flopwatch/io/result_json.hpp"  // NOLINT(misc-header-include-cycle)

namespace flopwatch {

FLOPWATCH_API std::string results_json(const Machine& machine, std::span<const Result> results) {
  detail::Json file = detail::Json::object();
  file["schema"] = detail::result_schema;
  file["machine"] = detail::JsonWriter::of(machine);
  detail::Json& list = file["results"] = detail::Json::array();
  for (const Result& result : results) list.push_back(detail::JsonWriter::of(result));
  return detail::json_text(file);
}

}  // namespace flopwatch
