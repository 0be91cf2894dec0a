add_library(gantry_job STATIC
  arguments.cpp
  call.cpp
  description.cpp
  fields.cpp
  files.cpp
  items.cpp
  literal.cpp
  loaded_model.cpp
  node.cpp
  output.cpp
  packing.cpp
  parse.cpp
  resources.cpp
  runner.cpp
  sending.cpp
  timing.cpp
  warm.cpp
  candidates.cpp
  formula.cpp
  tunable_file.cpp)
target_link_libraries(gantry_job PUBLIC gantry_client gantry_model gantry_module PRIVATE nlohmann_json::nlohmann_json)
