# tests/sanitize.sh links it. This only checks that it compiles.
add_library(gantry_report_log OBJECT report_log.cpp)
