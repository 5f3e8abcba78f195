#pragma once

// What the manual's blocks of code take for granted: the reader's own data and functions. They are only
// compiled.

#include <algorithm>
#include <array>
#include <cmath>
#include <flopwatch/benchmark.hpp>
#include <flopwatch/models.hpp>
#include <fstream>
#include <iostream>
#include <vector>

namespace docs {

namespace fw = flopwatch;

inline constexpr int n = 1024;
inline constexpr unsigned blocks = 4;
inline constexpr fw::Matmul op{n, n, n};

extern int argc;
extern char** argv;
extern float* x;
extern float* y;
extern std::vector<std::vector<float>> stream;
extern std::vector<std::vector<float>> frames;
extern fw::Network net;
extern fw::HostTensor images;
extern fw::HostTensor labels;
extern std::vector<fw::Result> results;

void saxpy(const float* from, float* to);
void process(const std::vector<float>& batch);
void enqueue(const std::vector<float>& frame);
void run_the_job();
std::vector<int> shuffled(fw::Index count);
void my_gemm(const float* a, const float* b, float* c, fw::Index rows, fw::Index columns, fw::Index depth);
void my_square(const float* from, float* to, fw::Index count);

template <int Tile>
void tiled(const float* a, const float* b, float* c);

inline constexpr auto body = [] {};
inline constexpr auto sum = [] { return 1; };
inline constexpr auto old_code = [] { return 2; };
inline constexpr auto new_code = [] { return 3; };
inline constexpr auto scan = [] { return 4; };
inline constexpr auto bisect = [] { return 5; };
inline constexpr auto look_up = [] { return 6; };

#ifdef __CUDACC__
extern cudaStream_t mine;
__global__ void scale(float* values, int count);
#endif

}  // namespace docs
