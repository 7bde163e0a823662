# conda-forge's GCC, which links against glibc 2.28. `scripts/install-dependencies portable` installs it.
set(tools ${CMAKE_CURRENT_LIST_DIR}/../../build/portable-gcc/bin/${CMAKE_HOST_SYSTEM_PROCESSOR}-conda-linux-gnu)
cmake_path(NORMAL_PATH tools)
if(NOT EXISTS ${tools}-g++)
  message(FATAL_ERROR "there is no ${tools}-g++; run scripts/install-dependencies portable")
endif()
set(CMAKE_C_COMPILER ${tools}-gcc)
set(CMAKE_CXX_COMPILER ${tools}-g++)
set(CMAKE_CXX_FLAGS_INIT -Wno-psabi) # notes on how older versions passed arguments on ARM

# Its own specs would write its folder into each RPATH. These replace that part.
set(specs ${CMAKE_BINARY_DIR}/builtin.specs)
execute_process(COMMAND ${tools}-gcc -dumpspecs OUTPUT_FILE ${specs} COMMAND_ERROR_IS_FATAL ANY)
set(CMAKE_EXE_LINKER_FLAGS_INIT "-specs=${specs} -static-libstdc++ -static-libgcc")
set(CMAKE_SHARED_LINKER_FLAGS_INIT ${CMAKE_EXE_LINKER_FLAGS_INIT})
