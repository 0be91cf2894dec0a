add_executable(gantry-churn main.cpp ../soak/footprint.cpp)
target_link_libraries(gantry-churn PRIVATE gantry_client gantry_proc)
add_dependencies(gantry-churn gantryd)
