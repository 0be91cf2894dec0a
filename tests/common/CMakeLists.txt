gantry_add_test(common SOURCES values_test.cpp LIBRARIES gantry_common)
