add_executable(gantry console.cpp main.cpp run.cpp status.cpp)
target_link_libraries(gantry PRIVATE gantry_job CLI11::CLI11 nlohmann_json::nlohmann_json)
