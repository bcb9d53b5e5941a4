# The launcher has no C library and is linked at the start of the window (machine/machine.h).
add_executable(launcher src/machine/launcher_main.cpp)
target_include_directories(launcher PRIVATE src)
target_compile_options(launcher PRIVATE -fPIE -fno-stack-protector -fno-exceptions -fno-builtin)
target_link_options(launcher PRIVATE -static -nostdlib -Wl,-Ttext-segment=0x560000000000
                    -Wl,--no-relax)
set_target_properties(launcher PROPERTIES RUNTIME_OUTPUT_DIRECTORY libexec/norn)
