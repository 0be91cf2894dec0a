gantry_add_test(matmul SOURCES mistakes_test.cpp product_test.cpp LIBRARIES gantry_test_support)
