target_sources(luad_runtime PRIVATE ../bindings/http.cc)
