add_executable(support_table EXCLUDE_FROM_ALL src/cli/support_table_main.cpp)
target_link_libraries(support_table PRIVATE norn_kernel)
set_target_properties(support_table PROPERTIES RUNTIME_OUTPUT_DIRECTORY libexec/norn)
add_dependencies(tests support_table)
add_test(NAME docs.system_calls
         COMMAND sh -c "$<TARGET_FILE:support_table> | diff docs/system-calls.md -"
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
