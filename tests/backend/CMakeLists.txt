hotrow_test(backend ON_GPU backend
  SOURCES dense_test.cpp hidden_test.cpp product_test.cpp sparse_test.cpp update_test.cpp
  USES hotrow_backend)

# On a CPU with matrix units, single bf16 products otherwise never reach oneDNN.
add_test(NAME backend_without_amx COMMAND backend_test --gtest_brief=1 --gtest_filter=*Product*)
set_tests_properties(backend_without_amx PROPERTIES ENVIRONMENT ONEDNN_MAX_CPU_ISA=AVX512_CORE_BF16)
