add_executable(gantryd daemon.cpp flags.cpp main.cpp)
target_link_libraries(gantryd PRIVATE gantry_frontend gantry_sandbox CLI11::CLI11)
add_dependencies(gantryd gantry-compiler gantry-worker)
