find_package(hwy CONFIG REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)

hotrow_layer(train
  SOURCES agreement.cpp atomic_directory.cpp checkpoints.cpp console.cpp
          criteo_inputs.cpp device.cpp diagnostics.cpp
          doctor.cpp evaluation.cpp host_parsing.cpp
          inputs.cpp loader.cpp manifest.cpp metrics.cpp model_files.cpp
          option_table.cpp options.cpp presets.cpp run.cpp run_output.cpp schedule.cpp settings.cpp
          sharding.cpp tensor_files.cpp train.cpp training_loop.cpp vocabulary_files.cpp workspace.cpp
  USES hotrow_model hwy::hwy_contrib ${XXHASH_LIBRARY})
target_include_directories(hotrow_train SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_compile_definitions(hotrow_train PUBLIC HOTROW_VERSION="${PROJECT_VERSION}")
