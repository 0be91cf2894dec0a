gantry_add_test(cli SOURCES cli_test.cpp LIBRARIES gantry_client nlohmann_json::nlohmann_json NEEDS gantry gantryd)
