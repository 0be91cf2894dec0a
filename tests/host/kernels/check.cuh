// Each test kernel takes a Report, which starts as zeros.
struct Report {
  int failed_line;
  int finished_threads;
  int scratch[16];
};

#define CHECK(...) ((__VA_ARGS__) ? 0 : atomicCAS(&report->failed_line, 0, __LINE__))
#define FINISH() atomicAdd(&report->finished_threads, 1)
