# Cross-compiles with Debian's MinGW, which `scripts/install-dependencies windows` installs.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR x86_64)
set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc-posix)
set(CMAKE_CXX_COMPILER x86_64-w64-mingw32-g++-posix)
set(CMAKE_CROSSCOMPILING_EMULATOR wine)

# GCC spills AVX registers as if the stack were aligned for them (bug 54412), which it is not here.
set(CMAKE_CXX_FLAGS_INIT -Wa,-mbig-obj,-muse-unaligned-vector-move)
# Deep schemas recurse, and the default stack is 2 MiB.
set(CMAKE_EXE_LINKER_FLAGS_INIT "-static -Wl,--stack,8388608")
set(CMAKE_SHARED_LINKER_FLAGS_INIT -static)
