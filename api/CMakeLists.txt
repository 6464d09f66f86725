add_library(hotrow_predictor SHARED predictor.cpp)
target_include_directories(hotrow_predictor PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}> $<INSTALL_INTERFACE:include>)
target_compile_features(hotrow_predictor PUBLIC cxx_std_20)
target_link_libraries(hotrow_predictor PRIVATE hotrow_serve hotrow_gpu)
# Nothing of the engine's may meet a symbol of the same name in the user's program.
target_link_options(hotrow_predictor PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exported_symbols.map")
set_target_properties(hotrow_predictor PROPERTIES
  OUTPUT_NAME hotrow EXPORT_NAME hotrow SOVERSION ${PROJECT_VERSION_MAJOR})
