add_subdirectory(protocol)
add_subdirectory(device)
add_subdirectory(sandbox)
add_subdirectory(compile)
