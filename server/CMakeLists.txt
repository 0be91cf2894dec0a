add_subdirectory(protocol)
add_subdirectory(device)
add_subdirectory(compile)
