# Cross-compiles with conda-forge's MinGW, which `scripts/install-dependencies windows` installs.
# Debian 12's does not read a std::filesystem::path as UTF-8 (GCC bug 95048), and links for minutes.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR x86_64)
set(tools ${CMAKE_CURRENT_LIST_DIR}/../../build/windows-gcc/bin/x86_64-w64-mingw32)
cmake_path(NORMAL_PATH tools)
if(NOT EXISTS ${tools}-g++)
  message(FATAL_ERROR "there is no ${tools}-g++; run scripts/install-dependencies windows")
endif()
set(CMAKE_C_COMPILER ${tools}-gcc)
set(CMAKE_CXX_COMPILER ${tools}-g++)
set(CMAKE_RC_COMPILER ${tools}-windres)
set(CMAKE_CROSSCOMPILING_EMULATOR wine)

# GCC spills AVX registers as if the stack were aligned for them (bug 54412), which it is not here.
set(CMAKE_CXX_FLAGS_INIT -Wa,-mbig-obj,-muse-unaligned-vector-move)
# Deep schemas recurse, and the default stack is 2 MiB.
set(CMAKE_EXE_LINKER_FLAGS_INIT "-static -Wl,--stack,8388608")
set(CMAKE_SHARED_LINKER_FLAGS_INIT -static)
