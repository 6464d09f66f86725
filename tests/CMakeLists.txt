find_package(GTest REQUIRED)

add_subdirectory(base)
add_subdirectory(backend)
add_subdirectory(data)
add_subdirectory(embedding)
add_subdirectory(model)
add_subdirectory(train)
add_subdirectory(cli)
