# `cmake --install`. The tree can be moved: it finds its parts relative to itself.
include(CMakePackageConfigHelpers)

# The second keeps libraries that were found outside the system's folders, as in a conda environment.
set_target_properties(hotrow hotrow_predictor PROPERTIES
  INSTALL_RPATH "$ORIGIN/../lib/hotrow" INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS hotrow RUNTIME DESTINATION bin)
install(TARGETS hotrow_predictor EXPORT hotrow LIBRARY DESTINATION lib)
install(DIRECTORY api/hotrow DESTINATION include)
hotrow_install_carried_libraries(lib/hotrow)
install(PROGRAMS compat/dlrm_main.py compat/nvt_preproc.sh compat/train_torchrec.py
  DESTINATION share/hotrow)
install(FILES LICENSE DESTINATION share/hotrow)

install(EXPORT hotrow NAMESPACE hotrow:: FILE hotrowConfig.cmake DESTINATION lib/cmake/hotrow)
write_basic_package_version_file(hotrowConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/hotrowConfigVersion.cmake DESTINATION lib/cmake/hotrow)
