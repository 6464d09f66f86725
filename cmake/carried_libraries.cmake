# Installs the libraries that did not come from the system, each under the name that programs ask for.
function(hotrow_install_carried_libraries destination)
  foreach(library ${PYARROW_LIBRARIES} ${TOOLCHAIN_LIBRARIES})
    cmake_path(GET library FILENAME name)
    file(REAL_PATH ${library} file)
    install(FILES ${file} DESTINATION ${destination} RENAME ${name})
  endforeach()
endfunction()
