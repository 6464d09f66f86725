find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)

hotrow_layer(features USES hotrow_task ${UTF8PROC_LIBRARY})
