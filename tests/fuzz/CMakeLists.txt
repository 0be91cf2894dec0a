set(fuzzers job model module ring signature)

# run.sh makes the programs. Any other build only checks that they compile.
if(NOT CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  list(TRANSFORM fuzzers APPEND _fuzzer.cpp)
  add_library(gantry_fuzzers OBJECT ${fuzzers})
  set_target_properties(gantry_fuzzers PROPERTIES UNITY_BUILD OFF)
  target_compile_options(gantry_fuzzers PRIVATE -O0)
  target_link_libraries(gantry_fuzzers PRIVATE gantry_job gantry_worker_core)
  return()
endif()

# Only the files that are fuzzed, since their whole libraries would bring in gRPC. The fuzzer of models takes
# their library.
set(root ${PROJECT_SOURCE_DIR})
set(common descriptor errors files json_text json_tree module/code module/cubin module/fatbin module/bundle_variant rhythm ring_consumer ring_producer scalar signature)
set(job candidates description formula literal node parse)
get_target_property(worker gantry_worker_core SOURCES)
get_target_property(launch gantry_launch SOURCES)
list(TRANSFORM common REPLACE ".+" ${root}/common/\\0.cpp)
list(TRANSFORM job REPLACE ".+" ${root}/client/job/\\0.cpp)
list(TRANSFORM worker PREPEND ${root}/server/worker/)
list(TRANSFORM launch PREPEND ${root}/server/launch/)
list(APPEND worker ${launch})
list(FILTER worker EXCLUDE REGEX "(_loader|launch/messages)\\.cpp$")
add_library(gantry_fuzzed STATIC ${common} ${job} ${worker}
  ${root}/tests/property/rig.cpp)
target_include_directories(gantry_fuzzed PUBLIC ${root} ${root}/common/include ${root}/client/include)
target_link_libraries(gantry_fuzzed PUBLIC gantry_protocol Boost::headers fmt::fmt nlohmann_json::nlohmann_json)

foreach(name IN LISTS fuzzers)
  add_executable(fuzz-${name} ${name}_fuzzer.cpp)
  if(name STREQUAL "model")
    target_link_libraries(fuzz-${name} PRIVATE gantry_model OpenSSL::Crypto -fsanitize=fuzzer)
  else()
    target_link_libraries(fuzz-${name} PRIVATE gantry_fuzzed -fsanitize=fuzzer)
  endif()
endforeach()
