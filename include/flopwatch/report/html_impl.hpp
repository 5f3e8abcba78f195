#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/io/result_file.hpp"
#include "flopwatch/report/html.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/report/html/assets.hpp"
#include "flopwatch/report/html/page_data.hpp"

namespace flopwatch {
namespace detail::html {

/// Users' text reaches the page only as JSON, and the script puts it into text nodes alone.
inline constexpr std::string_view page_start = R"html(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<link rel="icon" href="data:,">
<title>flopwatch report</title>
)html";

inline constexpr std::string_view body_start = R"html(</head>
<body>
<noscript><p>This report draws its charts with a script that is part of the file. Open it in a browser that allows
JavaScript. For a table that needs none, run flopwatch with --markdown or --csv.</p></noscript>
)html";

inline std::string script() { return concat("'use strict';", join(scripts, "")); }

}  // namespace detail::html

FLOPWATCH_API std::string results_html(std::span<const ResultFile> files, const ReportOptions& options) {
  namespace html = detail::html;
  if (!options.file_names.empty() && options.file_names.size() != files.size()) {
    detail::bad_input("a report of ", files.size(), " files has ", options.file_names.size(),
                      " file names; give one for each, or none");
  }
  return detail::concat(html::page_start, "<style>", html::style, "</style>\n", html::body_start,
                        R"(<script id="data" type="application/json">)",
                        detail::page_data(files, options.title, options.file_names, options.published),
                        "</script>\n<script>", html::script(), "</script>\n</body>\n</html>\n");
}

FLOPWATCH_API std::string results_html(const Machine& machine, std::span<const Result> results,
                                       const ReportOptions& options) {
  const ResultFile file{machine, {results.begin(), results.end()}};
  return results_html({&file, 1}, options);
}

}  // namespace flopwatch
