hotrow_layer(output
  SOURCES diagnostics.cpp mllog.cpp options_in_effect.cpp run_output.cpp script_lines.cpp
    summary.cpp tensorboard_file.cpp
  USES hotrow_inputs hotrow_quality)
hotrow_optimise_lightly(output)
