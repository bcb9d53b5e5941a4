# The programs of examples/, built as their opening comments say.
add_custom_target(examples)
file(GLOB sources CONFIGURE_DEPENDS examples/*.cpp)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_executable(example_${name} EXCLUDE_FROM_ALL ${source})
  target_compile_options(example_${name} PRIVATE -O0 -g0)
  set_target_properties(example_${name} PROPERTIES
                        OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY examples)
  add_dependencies(examples example_${name})
endforeach()
target_compile_options(example_lost_update PRIVATE -O2)

# What scripts/bench runs besides norn.
add_custom_target(benchmarks)
add_dependencies(benchmarks examples)
add_executable(bench_restore EXCLUDE_FROM_ALL bench/restore.cpp src/machine/operator_new_main.cpp)
target_link_libraries(bench_restore PRIVATE norn_machine)
set_target_properties(bench_restore PROPERTIES OUTPUT_NAME restore RUNTIME_OUTPUT_DIRECTORY bench)
add_dependencies(benchmarks bench_restore)
