// All that reads or writes JSON.

#include "flopwatch/bench/gate/diff_programs_impl.hpp"
#include "flopwatch/bench/op/tuning_file_impl.hpp"
#include "flopwatch/estimate/device_files_impl.hpp"
#include "flopwatch/io/google_json_impl.hpp"
#include "flopwatch/io/huggingface_impl.hpp"
#include "flopwatch/io/result_csv_impl.hpp"
#include "flopwatch/io/result_json_impl.hpp"
#include "flopwatch/io/result_reader_impl.hpp"
#include "flopwatch/io/safetensors_impl.hpp"
#include "flopwatch/io/trace_json_impl.hpp"
#include "flopwatch/report/diff_impl.hpp"
#include "flopwatch/report/html_impl.hpp"
