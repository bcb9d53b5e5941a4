# Tests that run build/bin/norn as a user does: one for each file of tests/e2e.
add_executable(e2e_guest EXCLUDE_FROM_ALL tests/e2e/guest.cpp)
target_compile_options(e2e_guest PRIVATE -O0 -g)
set_target_properties(e2e_guest PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)
add_dependencies(tests e2e_guest examples)

file(GLOB scripts CONFIGURE_DEPENDS tests/e2e/test_*.py)
foreach(script ${scripts})
  cmake_path(GET script STEM module)
  string(REPLACE "test_" "e2e." name ${module})
  add_test(NAME ${name} COMMAND /usr/bin/python3 -B -m unittest -v ${module}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests/e2e)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT NORN_BUILD=${PROJECT_BINARY_DIR})
endforeach()
