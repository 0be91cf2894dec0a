find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

# gantry_add_test(NAME SOURCES a.cpp ... LIBRARIES target ... [NEEDS program ...]) makes build/bin/test-NAME.
# Tests find the programs that they run beside themselves, so that the folder can be moved.
function(gantry_add_test name)
  cmake_parse_arguments(arg "" "" "SOURCES;LIBRARIES;NEEDS" ${ARGN})
  add_executable(test-${name} ${arg_SOURCES})
  target_compile_options(test-${name} PRIVATE -O0)
  target_link_libraries(test-${name} PRIVATE ${arg_LIBRARIES} GTest::gmock_main)
  if(arg_NEEDS)
    add_dependencies(test-${name} ${arg_NEEDS})
  endif()
  gtest_discover_tests(test-${name} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES TIMEOUT 300)
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
