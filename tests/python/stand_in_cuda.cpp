// A stand-in for libcuda.so.1 and libcupti, which test_cuda_layer.py compiles. It has the signatures and
// structs of NVIDIA's headers. Its device memory is the host's, and a launch only leaves a line in a log.
// Its one stream does an operation at once, unless it is being captured.

#include <cuda.h>
#include <cupti.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <functional>
#include <iterator>
#include <map>
#include <set>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

struct CUmod_st {};

struct CUfunc_st {
  CUmodule module;
  std::string name;
};

struct CUgraphNode_st {
  CUgraphNodeType type;
  CUDA_KERNEL_NODE_PARAMS kernel;
  std::map<CUkernelNodeAttrID, CUkernelNodeAttrValue> attributes;
  CUDA_MEMCPY3D copy;
  CUDA_MEMSET_NODE_PARAMS fill;
};

struct CUgraphExec_st {
  std::vector<std::function<CUresult()>> operations;
};

struct CUgraph_st {
  // Each node depends on the one before it, and the first of those edges is a PDL edge.
  std::vector<CUgraphNode_st> nodes;
  // A graph that a stream has captured holds operations in place of nodes.
  CUgraphExec_st captured;
};

// The linker's cubin is ELF's magic number, a zero and the PTX.
struct CUlinkState_st {
  std::string cubin{"\177ELF", 5};
};

namespace {

constexpr std::size_t granularity = 4096;

// Every kernel has an int and then 16 bytes as its parameters.
struct Params {
  int count = 7;
  std::array<long, 2> pair = {22, 33};
} params;

const auto only_stream = reinterpret_cast<CUstream>(77);
CUgraph capture;
std::ostringstream journal;
CUpti_CallbackFunc subscriber;
std::set<std::pair<CUpti_CallbackDomain, CUpti_CallbackId>> enabled;
std::map<CUdeviceptr, std::pair<std::size_t, CUmemAccess_flags>> mappings;
// All modules share these variables.
std::map<std::string, int> variables = {{"zero", 0}, {"five", 5}, {"constant", 9}, {"pointer", 1}};

template <typename T, typename Value>
CUresult give(T* to, Value value) {
  *to = value;
  return CUDA_SUCCESS;
}

CUresult require(bool condition) { return condition ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE; }

bool is_gpu(CUmemLocation location) {
  return location.type == CU_MEM_LOCATION_TYPE_DEVICE && location.id == 0;
}

template <typename T>
CUresult store(CUdeviceptr to, const T* values, std::size_t count) {
  for (const auto& [start, mapping] : mappings) {
    if (to - start < mapping.first && mapping.second != CU_MEM_ACCESS_FLAGS_PROT_READWRITE) {
      return CUDA_ERROR_ILLEGAL_ADDRESS;
    }
  }
  std::copy_n(values, count, reinterpret_cast<T*>(to));
  return CUDA_SUCCESS;
}

CUresult enqueue(CUstream stream, std::function<CUresult()> operation) {
  if (stream != only_stream) return CUDA_ERROR_INVALID_HANDLE;
  if (capture == nullptr) return operation();
  capture->captured.operations.push_back(std::move(operation));
  return CUDA_SUCCESS;
}

CUresult log_on(CUstream stream, const std::string& line) {
  return enqueue(stream, [=] { return require((journal << line << '\n').good()); });
}

template <typename T>
CUresult fill(CUdeviceptr to, T value, std::size_t count, CUstream stream) {
  return enqueue(stream, [=] { return store(to, std::vector<T>(count, value).data(), count); });
}

void notify(CUpti_CallbackDomain domain, CUpti_CallbackId event, const void* data) {
  if (enabled.contains({domain, event})) subscriber(nullptr, domain, event, data);
}

}  // namespace

extern "C" {

// These three functions are the test's own way in.

// Gives the lines that were logged since the last call.
const char* take_log() {
  static std::string taken;
  taken = std::exchange(journal, {}).str();
  return taken.c_str();
}

// Loads a cubin as the named driver call would. CUPTI shows any other call only through its resource event.
CUmodule load(const char* path, const char* call) {
  std::ifstream file(path, std::ios::binary);
  const std::string cubin(std::istreambuf_iterator<char>(file), {});
  CUpti_ModuleResourceData loaded{.cubinSize = cubin.size(), .pCubin = cubin.data()};
  const CUpti_ResourceData resource{.resourceDescriptor = &loaded};
  notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED, &resource);

  CUmodule module = new CUmod_st;
  CUresult result = CUDA_SUCCESS;
  const auto report = [&](CUpti_CallbackId event, const auto& arguments) {
    const CUpti_CallbackData data{
        .callbackSite = CUPTI_API_EXIT, .functionParams = &arguments, .functionReturnValue = &result};
    notify(CUPTI_CB_DOMAIN_DRIVER_API, event, &data);
  };
  const std::string name = call;
  if (name == "cuModuleLoad") {
    report(CUPTI_DRIVER_TRACE_CBID_cuModuleLoad, cuModuleLoad_params{&module, path});
  } else if (name == "cuModuleLoadData") {
    report(CUPTI_DRIVER_TRACE_CBID_cuModuleLoadData, cuModuleLoadData_params{&module, cubin.data()});
  } else if (name == "cuModuleLoadDataEx") {
    report(CUPTI_DRIVER_TRACE_CBID_cuModuleLoadDataEx, cuModuleLoadDataEx_params{&module, cubin.data()});
  }
  return module;
}

// Gives a graph of two launches, a copy, a fill and a node of the type `last`.
CUgraph make_graph(CUfunction function, CUgraphNodeType last) {
  static std::array<void*, 2> list = {&params.count, &params.pair};
  static std::size_t size = sizeof(params);
  static std::array<void*, 5> extra = {CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_BUFFER_POINTER,
                                       &params, CU_LAUNCH_PARAM_END};
  return new CUgraph_st{{
      {.type = CU_GRAPH_NODE_TYPE_KERNEL,
       .kernel = {function, 2, 3, 4, 5, 6, 7, 800, list.data()},
       .attributes = {{CU_LAUNCH_ATTRIBUTE_COOPERATIVE, {.cooperative = 1}}}},
      {.type = CU_GRAPH_NODE_TYPE_KERNEL,
       .kernel = {function, 2, 3, 4, 5, 6, 7, 800, nullptr, extra.data()},
       .attributes = {{CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, {.clusterDim = {2, 3, 1}}}}},
      {.type = CU_GRAPH_NODE_TYPE_MEMCPY,
       .copy = {.srcXInBytes = 4,
                .srcY = 1,
                .srcMemoryType = CU_MEMORYTYPE_DEVICE,
                .srcDevice = 0x7F0000001000,
                .srcPitch = 0x100,
                .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                .dstDevice = 0x7F0000002000,
                .dstPitch = 0x80,
                .WidthInBytes = 64,
                .Height = 3,
                .Depth = 1}},
      {.type = CU_GRAPH_NODE_TYPE_MEMSET,
       .fill = {.dst = 0x7F0000003000, .value = 0xFFFFABCD, .elementSize = 2, .width = 5, .height = 1}},
      {.type = last},
  }};
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle*, CUpti_CallbackFunc callback, void*) {
  subscriber = callback;
  enabled.clear();
  return CUPTI_SUCCESS;
}
CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle, CUpti_CallbackDomain domain,
                                CUpti_CallbackId event) {
  if (enable != 0) enabled.emplace(domain, event);
  return CUPTI_SUCCESS;
}

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int* version) { return give(version, CUDA_VERSION); }
// NVRTC asks for this where it finds a driver.
CUresult cuGetExportTable(const void**, const CUuuid*) { return CUDA_ERROR_NOT_SUPPORTED; }
CUresult cuDeviceGet(CUdevice* device, int index) { return give(device, index); }
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) { return give(context, nullptr); }
CUresult cuCtxSetCurrent(CUcontext) { return CUDA_SUCCESS; }
CUresult cuCtxSynchronize() { return CUDA_SUCCESS; }
CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  *stream = only_stream;
  return require(flags == CU_STREAM_DEFAULT);
}
CUresult cuStreamSynchronize(CUstream stream) { return log_on(stream, "wait"); }
CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
  return require(stream == only_stream && std::exchange(capture, new CUgraph_st) == nullptr);
}
CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  *graph = std::exchange(capture, nullptr);
  return require(stream == only_stream && *graph != nullptr);
}
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  const std::map<CUdevice_attribute, int> h100 = {
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0},
      {CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, 1},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 232448}};
  return give(value, h100.at(attribute));
}

CUresult cuGraphInstantiate(CUgraphExec* executable, CUgraph graph, unsigned long long) {
  return give(executable, new CUgraphExec_st(graph->captured));
}
CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  for (const auto& operation : executable->operations) {
    if (const CUresult result = enqueue(stream, operation); result != CUDA_SUCCESS) return result;
  }
  return CUDA_SUCCESS;
}
CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  for (std::size_t i = 0; nodes != nullptr && i < *count; ++i) nodes[i] = &graph->nodes.at(i);
  return give(count, graph->nodes.size());
}
CUresult cuGraphGetEdges_v2(CUgraph graph, CUgraphNode* tails, CUgraphNode* heads, CUgraphEdgeData* data,
                            size_t* count) {
  const CUgraphEdgeData pdl = {CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC, 0,
                               CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
  for (std::size_t i = 0; tails != nullptr && i < *count; ++i) {
    tails[i] = &graph->nodes.at(i);
    heads[i] = &graph->nodes.at(i + 1);
    data[i] = i == 0 ? pdl : CUgraphEdgeData{};
  }
  return give(count, graph->nodes.size() - 1);
}
CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) { return give(type, node->type); }
CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* to) {
  return give(to, node->kernel);
}
CUresult cuGraphMemcpyNodeGetParams(CUgraphNode node, CUDA_MEMCPY3D* to) { return give(to, node->copy); }
CUresult cuGraphMemsetNodeGetParams(CUgraphNode node, CUDA_MEMSET_NODE_PARAMS* to) {
  return give(to, node->fill);
}
CUresult cuGraphKernelNodeGetAttribute(CUgraphNode node, CUkernelNodeAttrID id,
                                       CUkernelNodeAttrValue* value) {
  return give(value, node->attributes[id]);
}

CUresult cuLinkCreate(unsigned, CUjit_option*, void**, CUlinkState* link) {
  return give(link, new CUlinkState_st);
}
CUresult cuLinkAddData(CUlinkState link, CUjitInputType type, void* data, size_t size, const char*, unsigned,
                       CUjit_option*, void**) {
  const std::string text(static_cast<const char*>(data), size);
  if (!text.starts_with(".version")) return CUDA_ERROR_INVALID_PTX;
  link->cubin += text.c_str();
  return require(type == CU_JIT_INPUT_PTX && text.ends_with('\0'));
}
CUresult cuLinkComplete(CUlinkState link, void** cubin, size_t* size) {
  *size = link->cubin.size();
  return give(cubin, link->cubin.data());
}
// The cubin belongs to the link, so this spoils it for a caller that has made no copy.
CUresult cuLinkDestroy(CUlinkState link) {
  std::ranges::fill(link->cubin, '?');
  journal << "unlink\n";
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  *module = new CUmod_st;
  journal << "load\n";
  return require(std::memcmp(image, "\177ELF", 4) == 0);
}
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return give(function, new CUfunc_st{module, name});
}
CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* size, CUmodule, const char* name) {
  if (!variables.contains(name)) return CUDA_ERROR_NOT_FOUND;
  *size = sizeof(int);
  return give(address, reinterpret_cast<CUdeviceptr>(&variables[name]));
}
CUresult cuFuncGetName(const char** name, CUfunction function) { return give(name, function->name.c_str()); }
CUresult cuFuncGetModule(CUmodule* module, CUfunction function) { return give(module, function->module); }
CUresult cuFuncGetParamInfo(CUfunction, size_t index, size_t* offset, size_t* size) {
  *offset = index == 0 ? offsetof(Params, count) : offsetof(Params, pair);
  *size = index == 0 ? sizeof(params.count) : sizeof(params.pair);
  return require(index < 2);
}
CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  std::map<CUfunction_attribute, int> known = {{CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 448}};
  if (function->name == "paired") known[CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH] = 2;
  if (function->name == "clustered") known[CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET] = 1;
  return give(value, known[attribute]);
}
CUresult cuFuncSetAttribute(CUfunction, CUfunction_attribute attribute, int value) {
  if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
    journal << "allow shared " << value << '\n';
  if (attribute == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED)
    journal << "allow clusters " << value << '\n';
  return CUDA_SUCCESS;
}
CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** given, void** extra) {
  std::ostringstream line;
  const auto extents = [&](const char* name, unsigned x, unsigned y, unsigned z) {
    line << ' ' << name << ' ' << x << 'x' << y << 'x' << z;
  };
  const auto* pair = static_cast<long*>(given[1]);
  line << function->name << '(' << *static_cast<int*>(given[0]) << ", " << pair[0] << ", " << pair[1] << ')';
  extents("grid", config->gridDimX, config->gridDimY, config->gridDimZ);
  extents("block", config->blockDimX, config->blockDimY, config->blockDimZ);
  line << " shared " << config->sharedMemBytes;
  for (unsigned i = 0; i < config->numAttrs; ++i) {
    const CUlaunchAttributeValue& value = config->attrs[i].value;
    switch (config->attrs[i].id) {
      case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
        line << " pdl " << value.programmaticStreamSerializationAllowed;
        break;
      case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
        line << " cooperative " << value.cooperative;
        break;
      case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
        extents("cluster", value.clusterDim.x, value.clusterDim.y, value.clusterDim.z);
        break;
      default:
        return CUDA_ERROR_INVALID_VALUE;
    }
  }
  return extra == nullptr ? log_on(config->hStream, line.str()) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemGetAllocationGranularity(size_t* size, const CUmemAllocationProp*,
                                       CUmemAllocationGranularity_flags) {
  return give(size, granularity);
}
CUresult cuMemAddressReserve(CUdeviceptr* address, size_t size, size_t, CUdeviceptr, unsigned long long) {
  *address = reinterpret_cast<CUdeviceptr>(std::malloc(size));
  return require(size != 0 && size % granularity == 0);
}
// A handle is the size of its memory.
CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t size, const CUmemAllocationProp* kind,
                     unsigned long long) {
  *handle = size;
  return require(kind->type == CU_MEM_ALLOCATION_TYPE_PINNED && is_gpu(kind->location));
}
CUresult cuMemMap(CUdeviceptr address, size_t size, size_t, CUmemGenericAllocationHandle handle,
                  unsigned long long) {
  return require(handle == size && mappings.try_emplace(address, size, CU_MEM_ACCESS_FLAGS_PROT_NONE).second);
}
CUresult cuMemUnmap(CUdeviceptr address, size_t size) {
  return require(mappings.at(address).first == size && mappings.erase(address) == 1);
}
CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc* access, size_t count) {
  mappings.at(address).second = access->flags;
  return require(size == mappings.at(address).first && count == 1 && is_gpu(access->location));
}
CUresult cuMemcpyHtoD(CUdeviceptr to, const void* source, size_t size) {
  return store(to, static_cast<const char*>(source), size);
}
CUresult cuMemcpyDtoH(void* to, CUdeviceptr source, size_t size) {
  std::memcpy(to, reinterpret_cast<const void*>(source), size);
  return CUDA_SUCCESS;
}
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr source, size_t size, CUstream stream) {
  return enqueue(stream, [=] { return store(to, reinterpret_cast<const char*>(source), size); });
}
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
  return fill(to, value, count, stream);
}
CUresult cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count, CUstream stream) {
  return fill(to, value, count, stream);
}
CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  return fill(to, value, count, stream);
}

// The bindings ask for each function by its plain name, which cuda.h turns into that of its newest version.
CUresult cuGetProcAddress(const char* name, void** function, int, cuuint64_t,
                          CUdriverProcAddressQueryResult*) {
#define ENTRY(plain) {#plain, reinterpret_cast<void*>(&plain)}
  static std::map<std::string, void*> functions = {
      ENTRY(cuGetProcAddress),
      ENTRY(cuInit),
      ENTRY(cuGetExportTable),
      ENTRY(cuDriverGetVersion),
      ENTRY(cuDeviceGet),
      ENTRY(cuDevicePrimaryCtxRetain),
      ENTRY(cuCtxSetCurrent),
      ENTRY(cuCtxSynchronize),
      ENTRY(cuStreamCreate),
      ENTRY(cuStreamSynchronize),
      ENTRY(cuStreamBeginCapture),
      ENTRY(cuStreamEndCapture),
      ENTRY(cuDeviceGetAttribute),
      ENTRY(cuGraphInstantiateWithFlags),
      ENTRY(cuGraphLaunch),
      ENTRY(cuGraphGetNodes),
      ENTRY(cuGraphNodeGetType),
      ENTRY(cuGraphKernelNodeGetParams),
      ENTRY(cuGraphMemcpyNodeGetParams),
      ENTRY(cuGraphMemsetNodeGetParams),
      ENTRY(cuGraphKernelNodeGetAttribute),
      ENTRY(cuLinkCreate),
      ENTRY(cuLinkAddData),
      ENTRY(cuLinkComplete),
      ENTRY(cuLinkDestroy),
      ENTRY(cuModuleLoadData),
      ENTRY(cuModuleGetFunction),
      ENTRY(cuModuleGetGlobal),
      ENTRY(cuFuncGetName),
      ENTRY(cuFuncGetModule),
      ENTRY(cuFuncGetParamInfo),
      ENTRY(cuFuncGetAttribute),
      ENTRY(cuFuncSetAttribute),
      ENTRY(cuLaunchKernelEx),
      ENTRY(cuMemGetAllocationGranularity),
      ENTRY(cuMemAddressReserve),
      ENTRY(cuMemCreate),
      ENTRY(cuMemMap),
      ENTRY(cuMemUnmap),
      ENTRY(cuMemSetAccess),
      ENTRY(cuMemcpyHtoD),
      ENTRY(cuMemcpyDtoH),
      ENTRY(cuMemcpyDtoDAsync),
      ENTRY(cuMemsetD8Async),
      ENTRY(cuMemsetD16Async),
      ENTRY(cuMemsetD32Async),
  };
  return give(function, functions[name]);
}

}  // extern "C"
