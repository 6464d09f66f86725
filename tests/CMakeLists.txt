find_package(GTest REQUIRED)

add_subdirectory(data)
add_subdirectory(model)
