gantry_add_test(example
  SOURCES bench_test.cpp checker_test.cpp forward_test.cpp gpu_code_test.cpp position_test.cpp weights_test.cpp
  LIBRARIES gantry_bench gantry_compile nlohmann_json::nlohmann_json
  NEEDS gantryd gantry-bench gantry-example)
