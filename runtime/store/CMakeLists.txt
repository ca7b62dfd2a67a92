target_sources(luad_runtime PRIVATE ../bindings/store.cc scan.cc store_wait.cc update.cc)
