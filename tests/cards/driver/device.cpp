// The card's attributes, its contexts, and the names of errors.
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <mutex>
#include <string_view>

#include "tests/cards/driver/driver.h"

namespace gantry::stand_in {
namespace {

std::string_view setting(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

bool in_mode(std::string_view mode) { return setting(kModeVariable) == mode; }

std::string shared_file(const char* name) { return std::string(setting(kFolderVariable)) + "/" + name; }

int open_contexts_file() {
  return open(shared_file(kContextsFile).c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
}

struct flock lock_on_byte(off_t byte) {
  return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1, .l_pid = 0};
}

// A lock ends with its process, as a context does.
int living_contexts() {
  const int file = open_contexts_file();
  int count = 0;
  for (off_t byte = lseek(file, 0, SEEK_END) - 1; byte >= 0; --byte) {
    auto lock = lock_on_byte(byte);
    if (fcntl(file, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK) ++count;
  }
  close(file);
  return count;
}

struct {
  std::mutex mutex;
  int references = 0;
  int file = -1;  // Holds its lock.
} primary_context;

CUresult create_context() {
  const int file = open_contexts_file();
  flock(file, LOCK_EX);
  CUresult result = write(file, "+", 1) == 1 ? CUDA_SUCCESS : CUDA_ERROR_OPERATING_SYSTEM;
  if (free_bytes() < kContextBytes) result = CUDA_ERROR_OUT_OF_MEMORY;
  if (in_mode("prohibited") || (in_mode("exclusive") && living_contexts() > 0))
    result = CUDA_ERROR_DEVICE_UNAVAILABLE;
  if (result != CUDA_SUCCESS) {
    close(file);
    return result;
  }
  auto lock = lock_on_byte(lseek(file, 0, SEEK_END) - 1);
  fcntl(file, F_OFD_SETLK, &lock);
  flock(file, LOCK_UN);
  primary_context.file = file;
  return CUDA_SUCCESS;
}

std::map<CUdevice_attribute, int> attributes() {
  const int compute_mode = in_mode("prohibited")                    ? CU_COMPUTEMODE_PROHIBITED
                           : in_mode("exclusive") || in_mode("mps") ? CU_COMPUTEMODE_EXCLUSIVE_PROCESS
                                                                    : CU_COMPUTEMODE_DEFAULT;
  return {{CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, card().architecture / 10},
          {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, card().architecture % 10},
          {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, card().multiprocessors},
          {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, card().shared_per_block},
          {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, kMaxThreads},
          {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, 1024},
          {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, 1024},
          {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, 64},
          {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, 0x7fffffff},
          {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, 65535},
          {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, 65535},
          {CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, has_clusters_and_pdl()},
          {CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, 1},
          {CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, 1},
          {CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, compute_mode},
          {CU_DEVICE_ATTRIBUTE_MPS_ENABLED, in_mode("mps")}};
}

}  // namespace

const Card& card() {
  const auto* found = std::ranges::find(kCards, setting(kCardVariable), &Card::id);
  if (found != kCards.end()) return *found;
  std::fprintf(stderr, "the stand-in driver needs a card in %s\n", kCardVariable);
  std::abort();
}

int driver_version() {
  const int version = std::atoi(std::string(setting(kCudaVariable)).c_str());
  return version != 0 ? version : CUDA_VERSION;
}

void note_module(char change) { std::ofstream(shared_file(kModulesFile), std::ios::app) << change; }

std::uint64_t free_bytes() {
  std::uint64_t used = 0;
  std::ifstream(shared_file(kTakenFile)) >> used;
  used += living_contexts() * kContextBytes + mapped_bytes();
  return card().memory_bytes - std::min(used, card().memory_bytes);
}

}  // namespace gantry::stand_in

using namespace gantry::stand_in;

extern "C" {

CUresult cuInit(unsigned /*flags*/) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int* version) { return *version = driver_version(), CUDA_SUCCESS; }
CUresult cuDeviceGetCount(int* count) { return *count = 1, CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return ordinal == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}
CUresult cuDeviceGetName(char* name, int room, CUdevice /*device*/) {
  std::snprintf(name, room, "%s", card().name);
  return CUDA_SUCCESS;
}
CUresult cuDeviceTotalMem(std::size_t* bytes, CUdevice /*device*/) {
  return *bytes = card().memory_bytes, CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice /*device*/) {
  const auto known = attributes();
  if (!known.contains(which)) return CUDA_ERROR_INVALID_VALUE;
  *value = known.at(which);
  return CUDA_SUCCESS;
}

// The first version names the whole GPU, and the second names a MIG instance if there is one.
#undef cuDeviceGetUuid
CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice /*device*/) {
  std::memset(uuid, 'G', sizeof *uuid);
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice /*device*/) {
  std::memset(uuid, in_mode("mig") ? 'M' : 'G', sizeof *uuid);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice /*device*/) {
  const std::lock_guard lock(primary_context.mutex);
  if (const CUresult result = primary_context.references == 0 ? create_context() : CUDA_SUCCESS)
    return result;
  ++primary_context.references;
  *context = reinterpret_cast<CUcontext>(&primary_context);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice /*device*/) {
  const std::lock_guard lock(primary_context.mutex);
  if (primary_context.references == 0) return CUDA_ERROR_INVALID_CONTEXT;
  if (--primary_context.references == 0) close(primary_context.file);
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext /*context*/) { return CUDA_SUCCESS; }
// A stack is made at once, for every thread that the card can hold.
CUresult cuCtxSetLimit(CUlimit limit, std::size_t bytes) {
  constexpr std::uint64_t kThreadsOfMultiprocessor = 1024;
  const bool is_stack = limit == CU_LIMIT_STACK_SIZE;
  if (!is_stack && limit != CU_LIMIT_MALLOC_HEAP_SIZE) return CUDA_ERROR_INVALID_VALUE;
  if (is_stack && bytes * kThreadsOfMultiprocessor * card().multiprocessors > free_bytes())
    return CUDA_ERROR_OUT_OF_MEMORY;
  std::ofstream(shared_file(kLimitsFile), std::ios::app) << (is_stack ? "stack " : "heap ") << bytes << '\n';
  return CUDA_SUCCESS;
}
CUresult cuCtxPushCurrent(CUcontext /*context*/) { return CUDA_SUCCESS; }
CUresult cuCtxPopCurrent(CUcontext* /*context*/) { return CUDA_SUCCESS; }

CUresult cuGetErrorName(CUresult error, const char** name) {
#define GANTRY_NAME(constant) \
  if (error == (constant)) return *name = #constant, CUDA_SUCCESS
  GANTRY_NAME(CUDA_ERROR_DEVICE_UNAVAILABLE);
  GANTRY_NAME(CUDA_ERROR_INVALID_CLUSTER_SIZE);
  GANTRY_NAME(CUDA_ERROR_INVALID_IMAGE);
  GANTRY_NAME(CUDA_ERROR_INVALID_VALUE);
  GANTRY_NAME(CUDA_ERROR_LAUNCH_FAILED);
  GANTRY_NAME(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
  GANTRY_NAME(CUDA_ERROR_NO_BINARY_FOR_GPU);
  GANTRY_NAME(CUDA_ERROR_NOT_SUPPORTED);
  GANTRY_NAME(CUDA_ERROR_OUT_OF_MEMORY);
#undef GANTRY_NAME
  return CUDA_ERROR_INVALID_VALUE;
}
CUresult cuGetErrorString(CUresult /*error*/, const char** words) {
  *words = "the stand-in driver refuses";
  return CUDA_SUCCESS;
}

}  // extern "C"
