gantry_add_test(job SOURCES parse_test.cpp tensor_file_test.cpp values_test.cpp LIBRARIES gantry_job)
