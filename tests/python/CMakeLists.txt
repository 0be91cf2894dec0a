foreach(name cuda_layer docs early_start export launchers triton triton_decorators triton_regions)
  add_test(NAME python.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} test_${name})
  set_tests_properties(python.${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
endforeach()

add_test(NAME python.oldest_triton COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh --oldest-triton ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
  test_triton test_triton_decorators)
set_tests_properties(python.oldest_triton PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)

if(GANTRY_PYTHON)
  # FindPython's results stay in the folder that asked.
  get_directory_property(python DIRECTORY ${PROJECT_SOURCE_DIR}/client/python DEFINITION Python_EXECUTABLE)
  foreach(name buffers calling client examining forks model_files package pointers recording threads tuning)
    add_test(NAME python.${name} COMMAND ${python} -B -m unittest test_${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(python.${name} PROPERTIES TIMEOUT 300 ENVIRONMENT_MODIFICATION
      "PYTHONPATH=set:${PROJECT_BINARY_DIR}/python;PYTHONDONTWRITEBYTECODE=set:1;PATH=path_list_prepend:${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
  endforeach()
endif()

add_test(NAME torch COMMAND ${PROJECT_SOURCE_DIR}/tests/torch/run.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
set_tests_properties(torch PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 1800)
