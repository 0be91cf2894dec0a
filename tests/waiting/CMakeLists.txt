gantry_add_test(waiting
  SOURCES cpus_test.cpp crowd_test.cpp forecast_test.cpp tick_alarm_test.cpp
  LIBRARIES gantry_frontend gantry_test_support gantry_worker_core)
