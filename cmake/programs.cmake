# bin/norn is the coordinator. It finds its helpers in ../libexec/norn.
add_executable(norn src/cli/norn_main.cpp)
target_link_libraries(norn PRIVATE norn_cli)
set_target_properties(norn PROPERTIES RUNTIME_OUTPUT_DIRECTORY bin)
set_source_files_properties(src/cli/options.cpp PROPERTIES
                            COMPILE_DEFINITIONS NORN_VERSION="${PROJECT_VERSION}")
# Neither is ever hot, and their libraries' headers are slow to optimise.
set_source_files_properties(src/cli/options.cpp src/results/json.cpp PROPERTIES COMPILE_OPTIONS -O1)

# Every symbol is bound at the start, since a worker's processes must not differ in what is bound.
file(GLOB worker_sources CONFIGURE_DEPENDS
     src/cli/worker_main.cpp src/machine/operator_new_main.cpp)
add_executable(worker ${worker_sources})
target_link_libraries(worker PRIVATE norn_search)
target_link_options(worker PRIVATE -pie LINKER:-z,now LINKER:--as-needed)
set_target_properties(worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY libexec/norn)

add_dependencies(norn worker)
if(TARGET launcher)
  add_dependencies(norn launcher)
endif()
