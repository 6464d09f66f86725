find_package(hwy CONFIG REQUIRED)

hotrow_layer(train
  SOURCES agreement.cpp atomic_directory.cpp auc_drop.cpp batch_scores.cpp best_epoch.cpp
          checkpoints.cpp console.cpp criteo_inputs.cpp device.cpp diagnostics.cpp doctor.cpp
          evaluation.cpp feature_worth.cpp health.cpp host_parsing.cpp id_checks.cpp
          idle_options.cpp imagined_devices.cpp inputs.cpp label_checks.cpp loader.cpp
          loss_watch.cpp manifest.cpp metrics.cpp mllog.cpp model_files.cpp option_table.cpp
          options.cpp options_in_effect.cpp plan.cpp plan_report.cpp presets.cpp recipe.cpp
          row_choice.cpp row_sample.cpp run.cpp run_details.cpp run_output.cpp run_setup.cpp
          schedule.cpp score_histogram.cpp score_stream.cpp score_values.cpp scorer.cpp scoring.cpp
          script_lines.cpp settings.cpp sharding.cpp shrink.cpp shuffled_rows.cpp table_inputs.cpp
          table_room.cpp table_sizes.cpp tensor_files.cpp tensorboard_file.cpp train.cpp
          training_loop.cpp unknown_ids.cpp vocabulary_files.cpp criteo_form.cpp summary.cpp placement_report.cpp workspace.cpp
  USES hotrow_columns hotrow_model hwy::hwy_contrib)
target_compile_definitions(hotrow_train PUBLIC HOTROW_VERSION="${PROJECT_VERSION}")
hotrow_optimise_lightly(train)
