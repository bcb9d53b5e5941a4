# One GoogleTest program per folder of tests/unit, linked with the layer of that name.
file(GLOB folders CONFIGURE_DEPENDS LIST_DIRECTORIES true tests/unit/*)
foreach(folder ${folders})
  if(NOT IS_DIRECTORY ${folder})
    continue()
  endif()
  cmake_path(GET folder FILENAME layer)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/*.S)
  add_executable(${layer}_test EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(${layer}_test PRIVATE norn_${layer} gtest_main gtest)
  set_target_properties(${layer}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)
  add_dependencies(tests ${layer}_test)
  add_test(NAME unit.${layer} COMMAND ${layer}_test)
endforeach()

# One ordinary Linux program per folder of tests/linux. Each must pass on the host, which proves
# the test, and under norn, which proves the kernel.
file(GLOB folders CONFIGURE_DEPENDS LIST_DIRECTORIES true tests/linux/*)
foreach(folder ${folders})
  if(NOT IS_DIRECTORY ${folder})
    continue()
  endif()
  cmake_path(GET folder FILENAME area)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(linux_${area} EXCLUDE_FROM_ALL ${sources})
  target_include_directories(linux_${area} PRIVATE tests/linux)
  target_compile_options(linux_${area} PRIVATE -O0 -g0)
  target_link_libraries(linux_${area} PRIVATE gtest_main gtest)
  set_target_properties(linux_${area} PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)
  add_dependencies(tests linux_${area})
  add_test(NAME linux.${area}.host COMMAND linux_${area})
  add_test(NAME linux.${area}.norn
           COMMAND ${PROJECT_BINARY_DIR}/bin/norn exec --check-snapshots 4
                   -- $<TARGET_FILE:linux_${area}>)
endforeach()

# Restores must be as exact on a host whose kernel cannot track written pages.
add_test(NAME linux.task.compared_pages
         COMMAND ${PROJECT_BINARY_DIR}/bin/norn exec --check-snapshots 8 -- $<TARGET_FILE:linux_task>)
set_tests_properties(linux.task.compared_pages PROPERTIES ENVIRONMENT NORN_COMPARE_PAGES=1)
