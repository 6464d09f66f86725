add_executable(read_rate EXCLUDE_FROM_ALL read_rate.cpp)
target_link_libraries(read_rate PRIVATE hotrow_data)

add_executable(predict_rate EXCLUDE_FROM_ALL predict_rate.cpp)
target_link_libraries(predict_rate PRIVATE hotrow_predictor hotrow_base absl::strings)

add_executable(placing_rate EXCLUDE_FROM_ALL placing_rate.cpp)
target_link_libraries(placing_rate PRIVATE hotrow_embedding)
