target_sources(luad_runtime PRIVATE ../bindings/store.cc)
