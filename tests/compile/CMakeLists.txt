gantry_add_test(compile
  SOURCES choice_test.cpp compiling.cpp declaration_test.cpp features_test.cpp headers_test.cpp nvcc_test.cpp
          nvrtc_test.cpp overloads_test.cpp process_test.cpp ptx_test.cpp unit_test.cpp variables_test.cpp
  LIBRARIES gantry_compile gantry_sandbox
  NEEDS gantry-compiler)
if(CUDAToolkit_FOUND)
  target_sources(test-compile PRIVATE toolkit_test.cpp)
endif()
